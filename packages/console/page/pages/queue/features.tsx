import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { bytes, count, exactDuration, exchangeName, pairs, plural } from "../../format.js";
import { Badge, Card, Facts } from "../../ui/layout.js";

interface Feature {
  label: string;
  /** Missing when the queue does not use the feature. */
  description?: string;
  /** The short name that lists show. */
  badge?: string;
}

function featuresOf(queue: Api.Queue): Feature[] {
  const describe = (key: string, words: (value: never) => string): string | undefined =>
    key in queue.features && queue.features[key] !== false ? words(queue.features[key] as never) : undefined;
  const option = (label: string, key: string, words: (value: never) => string, badge?: string): Feature => ({
    label,
    badge,
    description: describe(key, words),
  });
  const overflow = `, then ${queue.features.overflow ?? "drop-head"}`;
  const interval = describe("rate-interval", exactDuration) ?? "second";
  const deadLetterKey = describe("dead-letter-routing-key", (key) => `, with key ${key}`) ?? "";
  return [
    { label: "Type", description: `${queue.type}${queue.durable ? ", durable" : ""}` },
    { label: "Exclusive", description: queue.exclusive ? "to one connection" : undefined, badge: "exclusive" },
    { label: "Auto-delete", description: queue.auto_delete ? "when its last consumer leaves" : undefined },
    option("Retries", "retry-max-attempts", (attempts) => `${plural(attempts, "attempt")} in all`, "retries"),
    option("First retry", "retry-initial-delay", (ms) => `after ${exactDuration(ms)}`),
    option("Longest backoff", "retry-max-delay", exactDuration),
    option("Order", "ordered-by", (header) => `one at a time for each ${header}`, "ordered"),
    option("Deduplication", "dedup-window", (ms) => `by message id, within ${exactDuration(ms)}`, "dedup"),
    option("Rate limit", "rate-limit", (limit) => `${count(limit)} per ${interval}`, "rate limit"),
    option("Concurrency limit", "max-concurrency", (limit) => `${count(limit)} in flight`, "concurrency limit"),
    option("Priorities", "max-priority", (highest) => `0 to ${highest}`, "priority"),
    option("Single active consumer", "single-active-consumer", () => "the others stand by"),
    option("Dead letters", "dead-letter-exchange", (name) => `to exchange ${exchangeName(name)}${deadLetterKey}`),
    option("Delivery limit", "delivery-limit", count),
    option("Message TTL", "message-ttl", exactDuration, "TTL"),
    option("Length limit", "max-length", (limit) => plural(limit, "message") + overflow),
    option("Size limit", "max-length-bytes", (limit) => bytes(limit) + overflow),
    option("Expires", "expires", (ms) => `after ${exactDuration(ms)} unused`),
    option("Consumer timeout", "consumer-timeout", exactDuration),
    { label: "Policy", description: queue.policy ?? undefined },
    { label: "Arguments", description: pairs(queue.arguments, "\n") || undefined },
  ];
}

export function FeatureBadges({ queue }: { queue: Api.Queue }): JSX.Element {
  return (
    <>
      {queue.state === "paused" && <Badge tone="warn">paused</Badge>}
      {featuresOf(queue)
        .filter(({ badge, description }) => badge && description)
        .map(({ badge, description }) => (
          <Badge key={badge} title={description}>
            {badge}
          </Badge>
        ))}
    </>
  );
}

export function Settings({ queue }: { queue: Api.Queue }): JSX.Element {
  return (
    <Card title="Settings">
      <Facts of={featuresOf(queue).map(({ label, description }) => [label, description])} />
    </Card>
  );
}
