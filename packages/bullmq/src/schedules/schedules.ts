import { isDeepStrictEqual } from "node:util";
import { type Arguments, propertiesFromJson } from "@warrenmq/admin";
import { randomToken } from "@warrenmq/base";
import type { Broker, Message } from "@warrenmq/core";
import { encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { checkExchange, invalid, type Named, Registry } from "../registry.js";
import { checkTiming, nextTick, type Timing, type TimingInput } from "./timing.js";

/** Every process keeps a copy of every schedule. */
export const MAX_PAYLOAD_BYTES = 32 * 1024;

interface Content {
  readonly exchange: string;
  readonly routing_key: string;
  readonly payload: string;
  /** Under the names of the HTTP API, such as `content_type` and `headers`. */
  readonly properties: Arguments;
}

export interface ScheduleInput extends Named, TimingInput, Pick<Content, "exchange" | "routing_key"> {
  readonly payload?: string | undefined;
  readonly properties?: Arguments | undefined;
}

export interface ScheduleRow extends Named, TimingInput, Content {
  /** Milliseconds since 1970. */
  readonly next_at: number;
}

export interface Schedule extends Named, Content {
  /** Names its BullMQ job scheduler. It changes with the timing, as does `since`. */
  readonly id: string;
  readonly timing: Timing;
  readonly since: number;
}

export function messageOf(schedule: Schedule, tickMs: number): Message {
  const given = propertiesFromJson(schedule.properties);
  const stamp = tableFromPlain({ "x-schedule": schedule.name, "x-scheduled-at": new Date(tickMs).toISOString() });
  return {
    exchange: schedule.exchange,
    routingKey: schedule.routing_key,
    properties: encodeProperties({
      deliveryMode: 2,
      messageId: `${schedule.id}-${tickMs}`,
      timestamp: BigInt(Math.floor(tickMs / 1000)),
      ...given,
      headers: new Map([...(given.headers ?? []), ...stamp]),
    }),
    body: Buffer.from(schedule.payload),
  };
}

/** The definitions of recurring publishes. Servers carry them out. */
export class Schedules {
  private readonly registry: Registry<Schedule>;

  constructor(private readonly broker: Broker) {
    this.registry = new Registry(broker, "schedule");
  }

  async list(vhost?: string): Promise<ScheduleRow[]> {
    const schedules = await this.registry.list(vhost);
    return Promise.all(
      schedules.map(async ({ id: _, timing, since, ...rest }) => ({
        ...rest,
        ...timing,
        next_at: await nextTick(timing, since),
      })),
    );
  }

  /** Says whether the schedule is new. Setting one again with the same timing does not move its ticks. */
  async set(input: ScheduleInput): Promise<boolean> {
    const { vhost, name, routing_key, payload = "", properties = {} } = input;
    const exchange = input.exchange === "amq.default" ? "" : input.exchange;
    const timing = await checkTiming(input);
    if (Buffer.byteLength(payload) > MAX_PAYLOAD_BYTES) {
      throw invalid(`a schedule's body may have ${MAX_PAYLOAD_BYTES} bytes at most`);
    }
    const id = randomToken();
    const schedule = { vhost, name, exchange, routing_key, payload, properties, timing, id, since: Date.now() };
    const host = await this.broker.vhosts.open(vhost);
    await checkExchange(host, exchange);
    // A dry run refuses now what every tick would refuse.
    await host.route(messageOf(schedule, schedule.since));
    return this.registry.put(schedule, (previous) =>
      previous && isDeepStrictEqual(previous.timing, timing)
        ? { ...schedule, id: previous.id, since: previous.since }
        : schedule,
    );
  }

  clear(vhost: string, name: string): Promise<void> {
    return this.registry.clear({ vhost, name });
  }
}
