import type { Binding } from "../model/definitions.js";
import { BindingGroup, type Matcher, mergeRoutes, type Route } from "./matcher.js";

const MAX_CACHED_KEYS = 4096;
const MAX_CACHED_NAMES = 262_144;

class TrieNode {
  literals: Map<string, TrieNode> | undefined;
  /** The children `*` and `#`. */
  oneWord: TrieNode | undefined;
  anyWords: TrieNode | undefined;
  bindings: BindingGroup | undefined;
  /** The step at which the node last became active, so that it is active once per step. */
  step = 0;

  constructor(
    readonly word: string,
    readonly parent?: TrieNode,
  ) {}

  get isUnused(): boolean {
    return !this.bindings && !this.oneWord && !this.anyWords && !this.literals?.size;
  }

  child(word: string): TrieNode | undefined {
    if (word === "*") return this.oneWord;
    return word === "#" ? this.anyWords : this.literals?.get(word);
  }

  setChild(word: string, child: TrieNode | undefined): void {
    if (word === "*") this.oneWord = child;
    else if (word === "#") this.anyWords = child;
    else if (child) this.literals = (this.literals ?? new Map()).set(word, child);
    else this.literals?.delete(word);
  }
}

/** The empty key has no words, while an empty word between dots is a word. */
function wordsOf(key: string): string[] {
  return key === "" ? [] : key.split(".");
}

/**
 * A trie of pattern words, run as an automaton: every node that the words so far can reach is active at once.
 * Nothing backtracks, so a match costs at most words x nodes, however many `#` the patterns hold.
 */
export class TopicMatcher implements Matcher {
  readonly readsExtraKeys = true;
  readonly #root = new TrieNode("");
  #cache = new Map<string, Route>();
  #cachedNames = 0;
  #step = 0;

  add(binding: Binding): void {
    let node = this.#root;
    for (const word of wordsOf(binding.routingKey)) {
      const child = node.child(word) ?? new TrieNode(word, node);
      node.setChild(word, child);
      node = child;
    }
    node.bindings ??= new BindingGroup();
    node.bindings.add(binding);
    this.#forget();
  }

  remove(binding: Binding): void {
    let node: TrieNode | undefined = this.#root;
    for (const word of wordsOf(binding.routingKey)) node = node?.child(word);
    node?.bindings?.remove(binding);
    if (node?.bindings?.isEmpty) node.bindings = undefined;
    for (; node?.parent && node.isUnused; node = node.parent) {
      node.parent.setChild(node.word, undefined);
    }
    this.#forget();
  }

  match(routingKey: string): Route {
    const cached = this.#cache.get(routingKey);
    if (cached) return cached;
    const route = this.#walk(routingKey);
    if (this.#cache.size >= MAX_CACHED_KEYS || this.#cachedNames >= MAX_CACHED_NAMES) this.#forget();
    this.#cache.set(routingKey, route);
    this.#cachedNames += route.queues.length + route.exchanges.length;
    return route;
  }

  #forget(): void {
    if (this.#cache.size > 0) this.#cache = new Map();
    this.#cachedNames = 0;
  }

  #walk(routingKey: string): Route {
    let active: TrieNode[] = [];
    this.#step++;
    this.#activate(this.#root, active);
    for (const word of wordsOf(routingKey)) {
      const next: TrieNode[] = [];
      this.#step++;
      for (const node of active) {
        if (node.word === "#") this.#activate(node, next);
        this.#activate(node.literals?.get(word), next);
        this.#activate(node.oneWord, next);
      }
      active = next;
    }
    const routes: Route[] = [];
    for (const node of active) if (node.bindings) routes.push(node.bindings.route);
    return mergeRoutes(routes);
  }

  /** A `#` can stand for no words, so it is active whenever its parent is. */
  #activate(first: TrieNode | undefined, active: TrieNode[]): void {
    for (let node = first; node && node.step !== this.#step; node = node.anyWords) {
      node.step = this.#step;
      active.push(node);
    }
  }
}
