import { isDeepStrictEqual } from "node:util";
import { hasCode, randomToken } from "@warrenmq/base";
import type { Broker, Message } from "@warrenmq/core";
import { encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { invalid } from "../checks.js";
import { propertiesFromJson } from "../json.js";
import { checkExchange, type Named, Registry } from "../registry.js";
import type { Arguments, Finding } from "../rows.js";
import { checkTiming, nextTick, type Timing, type TimingInput } from "./timing.js";

/** Every process keeps a copy of every schedule. */
export const MAX_PAYLOAD_BYTES = 32 * 1024;
/** The BullMQ queue whose jobs are the ticks. */
export const PREFIX = "warren:{schedules}";
export const TICKS = "ticks";
/** Each schedule's id, scored by the time of the tick that no server has taken yet. */
const DUE_KEY = `${PREFIX}:${TICKS}:repeat`;
/** Longer than it takes to replace a dead server or to repair a scheduler. */
const STUCK_AFTER_MS = 45_000;

const TROUBLES = {
  stuck: {
    level: "problem",
    detail: "is stuck: no server carries it out",
    remedy: 'Start a warren server. If one runs, its log says why, under "The scheduler is failing".',
  },
  unroutable: {
    level: "warning",
    detail: "reaches no queue, so its ticks are dropped",
    remedy: "Declare or bind a queue for it, or run `mqctl clear_schedule`.",
  },
} as const;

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
  /** "stuck" if a tick is long overdue, and "unroutable" if no queue would take one now. */
  readonly state: "running" | "stuck" | "unroutable";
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
    const reply = await this.broker.redis.run(DUE_KEY, {}, (link) =>
      link.command("ZRANGE", [DUE_KEY, 0, -1, "WITHSCORES"]),
    );
    const pairs = (reply as unknown[]).flat();
    const dueAt = new Map(pairs.flatMap((id, at) => (at % 2 ? [] : [[String(id), Number(pairs[at + 1])] as const])));
    return Promise.all(
      schedules.map(async (schedule): Promise<ScheduleRow> => {
        const { id, timing, since, ...rest } = schedule;
        const isStuck = (dueAt.get(id) ?? since) < Date.now() - STUCK_AFTER_MS;
        const state = isStuck ? "stuck" : (await this.isRouted(schedule)) ? "running" : "unroutable";
        return { ...rest, ...timing, next_at: await nextTick(timing, since), state };
      }),
    );
  }

  /** For `doctor`: the schedules that do not get their messages out. */
  async examine(): Promise<Finding[]> {
    return (await this.list()).flatMap(({ vhost, name, state }) => {
      if (state === "running") return [];
      const { level, detail, remedy } = TROUBLES[state];
      return { check: "schedules", level, detail: `'${name}' in vhost '${vhost}' ${detail}`, remedy };
    });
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

  private async isRouted(schedule: Schedule): Promise<boolean> {
    try {
      return (await this.broker.vhost(schedule.vhost).route(messageOf(schedule, Date.now()))).length > 0;
    } catch (error) {
      if (hasCode(error, "not_found")) return false;
      throw error;
    }
  }
}
