// What each process has counted in its own memory, gathered from all of them.

import { randomToken } from "@warrenmq/base";
import type { Broker, Traffic, TrafficEvent } from "@warrenmq/core";

const TOPIC = "traffic";

/** By RabbitMQ's names. */
export const MESSAGE_COUNTS = [
  "publish",
  "confirm",
  "drop_unroutable",
  "return_unroutable",
  "deliver_get",
  "deliver",
  "deliver_no_ack",
  "get",
  "get_no_ack",
  "get_empty",
  "ack",
  "redeliver",
] as const;

export const CHURN_COUNTS = [
  "connection_created",
  "connection_closed",
  "channel_created",
  "channel_closed",
  "queue_declared",
  "queue_created",
  "queue_deleted",
] as const;

export type MessageCounts = Readonly<Record<(typeof MESSAGE_COUNTS)[number], number>>;

export interface VhostTrafficRow {
  readonly vhost: string;
  readonly counts: MessageCounts & Readonly<Record<(typeof CHURN_COUNTS)[number] | "publish_confirmable", number>>;
  /** How many bodies fell into each class of `BODY_SIZE_BOUNDS`. */
  readonly bodiesBySize: readonly number[];
  readonly bodyBytes: number;
  readonly exchanges: readonly (readonly [name: string, published: number, routed: number])[];
}

/** Totals since the process started. */
export interface TrafficReport {
  readonly process: string;
  readonly vhosts: readonly VhostTrafficRow[];
}

function countsOf<Event extends TrafficEvent>(traffic: Traffic, events: readonly Event[]): Record<Event, number> {
  return Object.fromEntries(events.map((event) => [event, traffic.of(event)])) as Record<Event, number>;
}

export function messageCountsOf(traffic: Traffic): MessageCounts {
  const deliveries = countsOf(traffic, ["deliver", "deliver_no_ack", "get", "get_no_ack"]);
  return {
    ...countsOf(traffic, ["publish", "confirm", "return_unroutable", "get_empty", "ack", "redeliver"]),
    ...deliveries,
    deliver_get: Object.values(deliveries).reduce((sum, count) => sum + count),
    drop_unroutable: Math.max(0, traffic.of("unroutable") - traffic.of("return_unroutable")),
  };
}

const processIds = new WeakMap<Broker, string>();

function reportOf(broker: Broker): TrafficReport {
  return {
    process: processIds.getOrInsertComputed(broker, () => randomToken()),
    vhosts: Array.from(broker.vhosts.used, ({ name, traffic }) => ({
      vhost: name,
      counts: { ...messageCountsOf(traffic), ...countsOf(traffic, [...CHURN_COUNTS, "publish_confirmable"]) },
      bodiesBySize: [...traffic.bodiesBySize],
      bodyBytes: traffic.bodyBytes,
      exchanges: Array.from(traffic.exchanges, ([name, counts]) => [name, counts.publish_in, counts.publish_out]),
    })),
  };
}

/** Makes this process's counts part of every reading, until `stop` is called. */
export function reportTraffic(broker: Broker): { stop(): void } {
  return broker.bus.answer(TOPIC, () => reportOf(broker));
}

/** One report from each process, this one included. One that is stalled for two seconds is left out. */
export async function gatherTraffic(broker: Broker): Promise<TrafficReport[]> {
  const reports = [...(await broker.bus.ask<TrafficReport>(TOPIC, null)), reportOf(broker)];
  return [...new Map(reports.map((report) => [report.process, report])).values()];
}
