import type { SubjectName } from "./subjects.js";
import { MANY_QUEUES, PLAIN, SPREAD, type Workload } from "./workload.js";

export interface Scenario {
  readonly name: string;
  readonly title: string;
  readonly workload: Workload;
  readonly subjects: readonly SubjectName[];
  /** What Warren's rate is compared with in place of the peers': its own on other work, measured in turn. */
  readonly baseline?: { readonly title: string; readonly workload: Workload };
}

const WARREN = ["sdk", "amqp"] as const;
const AND_QUORUM = [...WARREN, "quorum"] as const;
const AND_RABBITMQ = [...WARREN, "classic", "quorum"] as const;

const scenario = (
  name: string,
  title: string,
  workload: Partial<Workload>,
  subjects: Scenario["subjects"],
  baseline?: Scenario["baseline"],
): Scenario => ({ name, title, workload: { ...PLAIN, ...workload }, subjects, baseline });

const feature = (name: NonNullable<Workload["feature"]>, title: string): Scenario =>
  scenario(name, title, { feature: name }, WARREN, { title: "plain", workload: PLAIN });

/** `scale` shrinks what is not sized by time. */
export function scenariosAt(scale: number): Scenario[] {
  const bindings = Math.ceil(100_000 * scale);
  const manyBindings = `${bindings.toLocaleString("en")} topic bindings`;
  const fewBindings = { title: "10 bindings", workload: { ...PLAIN, bindings: 10 } };
  return [
    scenario("headline", "One queue, 100 B, 1,000 in flight", {}, [...AND_RABBITMQ, "bullmq", "jetstream"]),
    scenario("1kib", "One queue, 1 KiB", { bodyBytes: 1024 }, AND_RABBITMQ),
    scenario("fanout", "Fanout to 10 queues", { queues: 10, fanout: true }, AND_RABBITMQ),
    scenario("64kib", "64 KiB, 250 in flight", { bodyBytes: 2 ** 16, inFlight: 250, prefetch: 250 }, AND_QUORUM),
    scenario("1mib", "1 MiB, 16 in flight", { bodyBytes: 2 ** 20, inFlight: 16, prefetch: 16 }, AND_QUORUM),
    scenario("many-queues", "100 queues, 20 publishers, 100 consumers, prefetch 10", MANY_QUEUES, AND_RABBITMQ),
    scenario("spread", "100 queues, one publisher, 5,000 in flight, prefetch 100", SPREAD, AND_RABBITMQ),
    scenario("one-confirm", "One confirm at a time", { inFlight: 1 }, AND_QUORUM),
    scenario("prefetch-1", "Prefetch 1", { prefetch: 1 }, AND_QUORUM),
    scenario("request", "Request and reply, one at a time", { kind: "request", inFlight: 1 }, AND_QUORUM),
    scenario("latency-1k", "Publish to delivery at 1,000/s", { perSecond: 1000 }, AND_QUORUM),
    scenario("latency-20k", "Publish to delivery at 20,000/s", { perSecond: 20_000 }, AND_QUORUM),
    feature("priority", "Ten priorities"),
    feature("ttl", "Message TTL"),
    feature("dead-letter", "One in ten dead-lettered, then consumed"),
    feature("retry", "One in ten retried after 10 ms"),
    feature("keyed", "Ordered by 10,000 keys"),
    feature("dedup", "Deduplicated"),
    feature("delay", "Each delayed by 10 ms"),
    scenario("churn", "Declare, bind and delete a queue, 8 at a time", { kind: "churn", inFlight: 8 }, AND_RABBITMQ),
    scenario("connect", "Open and close a connection, 8 at a time", { kind: "connect", inFlight: 8 }, [
      ...WARREN,
      "classic",
    ]),
    scenario("bindings", manyBindings, { bindings }, ["sdk"], fewBindings),
    scenario("rebinding", `${manyBindings}, while they change`, { bindings, rebinding: true }, ["sdk"], fewBindings),
  ];
}
