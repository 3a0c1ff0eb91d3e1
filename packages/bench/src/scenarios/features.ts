// What a feature costs, against Warren without it.
import { spell } from "../numbers.js";
import { BULK, FLEET, type Workload } from "../workload.js";
import { type Scenario, scenario, WARREN } from "./scenario.js";

const feature = (name: NonNullable<Workload["feature"]>, title: string, workload = BULK): Scenario =>
  scenario(name, title, { ...workload, feature: name }, { subjects: WARREN, baseline: { title: "plain", workload } });

/** `scale` shrinks the number of bindings. */
export function featureScenarios(scale: number): Scenario[] {
  const bindings = Math.ceil(100_000 * scale);
  const title = `${spell(bindings)} topic bindings`;
  const againstFew = {
    subjects: ["sdk"],
    baseline: { title: "10 bindings", workload: { ...BULK, bindings: 10 } },
  } as const;
  return [
    feature("rate-limit", "Fleet under a rate limit that it does not reach", FLEET),
    feature("concurrency-limit", "Fleet limited to 8 messages at a time", FLEET),
    feature("priority", "Ten priorities"),
    feature("ttl", "Message TTL"),
    feature("dead-letter", "One in ten dead-lettered, then consumed"),
    feature("retry", "One in ten retried after 10 ms"),
    feature("keyed", "Ordered by 10,000 keys"),
    feature("dedup", "Deduplicated"),
    feature("delay", "Each delayed by 10 ms"),
    scenario("bindings", title, { ...BULK, bindings }, againstFew),
    scenario("rebinding", `${title}, while they change`, { ...BULK, bindings, rebinding: true }, againstFew),
  ];
}
