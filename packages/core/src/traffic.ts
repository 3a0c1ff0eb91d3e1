// Counts that only the process concerned can know. They stay in its memory, so counting costs Redis nothing.

import type { Catalog } from "./catalog/catalog.js";
import { EXCHANGES } from "./catalog/records.js";

/** By RabbitMQ's names where it has one. */
const EVENT_NAMES = [
  "publish",
  "publish_confirmable",
  "confirm",
  "unroutable",
  "return_unroutable",
  "deliver",
  "deliver_no_ack",
  "get",
  "get_no_ack",
  "get_empty",
  "ack",
  "redeliver",
  "connection_created",
  "connection_closed",
  "channel_created",
  "channel_closed",
  "queue_declared",
  "queue_created",
  "queue_deleted",
] as const;

export type TrafficEvent = (typeof EVENT_NAMES)[number];

/** An event is counted by its place in an array, which is several times cheaper than by its name. */
export const EVENT = Object.fromEntries(EVENT_NAMES.map((name, place) => [name, place])) as Record<
  TrafficEvent,
  number
>;

/** The upper bounds of the classes in which message bodies are counted. */
export const BODY_SIZE_BOUNDS: readonly number[] = [100, 1000, 10_000, 100_000, 1e6, 1e7, 5e7, 1e8];

export class Traffic {
  private readonly counts: number[] = EVENT_NAMES.map(() => 0);

  /** What is counted here is also counted in `whole`. */
  constructor(private readonly whole?: Traffic) {}

  count(event: number): void {
    (this.counts[event] as number)++;
    this.whole?.count(event);
  }

  of(event: TrafficEvent): number {
    return this.counts[EVENT[event]] as number;
  }
}

export class VhostTraffic extends Traffic {
  /** The messages published to each exchange, and how many of them it routed. */
  readonly exchanges = new Map<string, { publish_in: number; publish_out: number }>();
  readonly bodiesBySize: number[] = BODY_SIZE_BOUNDS.map(() => 0);
  bodyBytes = 0;

  constructor(private readonly catalog: Catalog) {
    super();
    catalog.onChange((section, name, value) => {
      if (section === EXCHANGES && value === undefined) this.exchanges.delete(name);
    });
  }

  countBody(bytes: number): void {
    let sizeClass = 0;
    while (bytes > (BODY_SIZE_BOUNDS[sizeClass] as number)) sizeClass++;
    (this.bodiesBySize[sizeClass] as number)++;
    this.bodyBytes += bytes;
  }

  countRouting(exchange: string, isRouted: boolean): void {
    let counts = this.exchanges.get(exchange);
    if (!counts) {
      if (!this.catalog.get(EXCHANGES, exchange)) return;
      counts = { publish_in: 0, publish_out: 0 };
      this.exchanges.set(exchange, counts);
    }
    counts.publish_in++;
    if (isRouted) counts.publish_out++;
  }
}
