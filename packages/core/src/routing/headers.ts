import { type FieldTable, textOf } from "@warrenmq/wire";
import type { Binding } from "../model/definitions.js";
import { fieldIdentity } from "../rules/field-identity.js";
import { BindingGroup, type Matcher, mergeRoutes, type Routable, type Route, routeOf } from "./matcher.js";

/** A void value in a binding asks only that the header be there. */
const PRESENT = fieldIdentity({ type: "void", value: null });

interface Condition {
  readonly header: string;
  readonly value: string;
}

interface Rule {
  readonly binding: Binding;
  /** The conditions under which the index holds the rule. */
  readonly indexed: readonly Condition[];
  /** What must hold besides the condition that found it. */
  readonly required: readonly Condition[];
}

function holds({ header, value }: Condition, headers: FieldTable): boolean {
  const field = headers.get(header);
  return field !== undefined && (value === PRESENT || value === fieldIdentity(field));
}

/**
 * Bindings indexed by header and value: an `any` binding under each of its conditions, an `all` binding under its
 * rarest. A message meets only the bindings that one of its headers points to.
 */
export class HeadersMatcher implements Matcher {
  readonly readsExtraKeys = false;
  readonly #unconditional = new BindingGroup();
  readonly #rules = new Map<Binding, Rule>();
  readonly #index = new Map<string, Map<string, Set<Rule>>>();

  add(binding: Binding): void {
    const mode = textOf(binding.arguments.get("x-match")) ?? "all";
    const conditions = [...binding.arguments]
      .filter(([header]) => header !== "x-match" && (mode.endsWith("-with-x") || !header.startsWith("x-")))
      .map(([header, field]) => ({ header, value: fieldIdentity(field) }));
    if (mode.startsWith("any")) {
      this.#insert({ binding, indexed: conditions, required: [] });
    } else if (conditions.length === 0) {
      this.#unconditional.add(binding);
    } else {
      const crowd = ({ header, value }: Condition): number => this.#index.get(header)?.get(value)?.size ?? 0;
      conditions.sort((a, b) => crowd(a) - crowd(b));
      this.#insert({ binding, indexed: conditions.slice(0, 1), required: conditions.slice(1) });
    }
  }

  remove(binding: Binding): void {
    const rule = this.#rules.get(binding);
    if (!rule) {
      this.#unconditional.remove(binding);
      return;
    }
    this.#rules.delete(binding);
    for (const { header, value } of rule.indexed) {
      const byValue = this.#index.get(header);
      const rules = byValue?.get(value);
      rules?.delete(rule);
      if (rules?.size === 0) byValue?.delete(value);
      if (byValue?.size === 0) this.#index.delete(header);
    }
  }

  match(_routingKey: string, message: Routable): Route {
    const headers = this.#index.size > 0 ? message.properties().headers : undefined;
    if (!headers) return this.#unconditional.route;
    const matched: Binding[] = [];
    for (const [header, field] of headers) {
      const byValue = this.#index.get(header);
      if (!byValue) continue;
      for (const value of [PRESENT, fieldIdentity(field)]) {
        for (const rule of byValue.get(value) ?? []) {
          if (rule.required.every((condition) => holds(condition, headers))) matched.push(rule.binding);
        }
      }
    }
    const route = routeOf(matched);
    return this.#unconditional.isEmpty ? route : mergeRoutes([this.#unconditional.route, route]);
  }

  #insert(rule: Rule): void {
    this.#rules.set(rule.binding, rule);
    for (const { header, value } of rule.indexed) {
      const byValue = this.#index.get(header) ?? new Map<string, Set<Rule>>();
      this.#index.set(header, byValue);
      byValue.set(value, (byValue.get(value) ?? new Set<Rule>()).add(rule));
    }
  }
}
