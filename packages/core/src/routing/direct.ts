import type { Binding } from "../model/definitions.js";
import { BindingGroup, type Matcher, NOWHERE, type Route } from "./matcher.js";

export class DirectMatcher implements Matcher {
  readonly readsExtraKeys = true;
  readonly #byKey = new Map<string, BindingGroup>();

  add(binding: Binding): void {
    const group = this.#byKey.get(binding.routingKey) ?? new BindingGroup();
    this.#byKey.set(binding.routingKey, group);
    group.add(binding);
  }

  remove(binding: Binding): void {
    const group = this.#byKey.get(binding.routingKey);
    group?.remove(binding);
    if (group?.isEmpty) this.#byKey.delete(binding.routingKey);
  }

  match(routingKey: string): Route {
    return this.#byKey.get(routingKey)?.route ?? NOWHERE;
  }
}
