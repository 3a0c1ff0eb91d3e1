import { isUtf8 } from "node:buffer";
import { Bridges, MAX_PAYLOAD_BYTES, Schedules } from "@warrenmq/bullmq";
import { InvalidArgumentError } from "commander";
import { type Command, type Context, command, listing, option } from "../command.js";
import { EXIT, Failure } from "../failure.js";
import { integer, parseJsonObject, readInput } from "../input.js";

type Json = Record<string, unknown>;

interface ScheduleOptions {
  readonly cron?: string;
  readonly timeZone?: string;
  readonly every?: number;
  readonly properties?: Json;
  readonly headers?: Json;
}

interface BridgeOptions {
  readonly fromQueue?: string;
  readonly toBullmq?: string;
  readonly fromBullmq?: string;
  readonly toQueue?: string;
  readonly toExchange?: string;
  readonly redis?: string;
  readonly prefix?: string;
  readonly maxWaiting?: number;
  readonly jobOptions?: Json;
}

const UNIT_MS = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

function duration(text: string): number {
  const [, amount, unit] = /^(\d+(?:\.\d+)?) ?(ms|s|m|h|d)$/.exec(text.trim()) ?? [];
  if (!unit) throw new InvalidArgumentError("Expected a number and a unit, such as 500ms, 30s, 5m, 2h or 1d.");
  return Math.round(Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS]);
}

const json = (flag: string, description: string) =>
  option(`${flag} <json>`, description, (text) => parseJsonObject(text, flag));

async function readText({ stdin }: Context): Promise<string> {
  const bytes = await readInput("-", stdin, MAX_PAYLOAD_BYTES);
  if (!isUtf8(bytes)) throw new Failure(EXIT.data, "A schedule's body must be UTF-8 text.");
  return bytes.toString();
}

async function warnIfNoServer({ broker, print }: Context, what: string): Promise<void> {
  const sessions = await (await broker()).session.registry.list();
  if (![...sessions.values()].some(({ role }) => role === "server"))
    print.warn(`The ${what} starts once a warren server runs.`);
}

function endsOf({ fromQueue, toBullmq, fromBullmq, toQueue, toExchange }: BridgeOptions) {
  const given = [fromQueue, toBullmq, fromBullmq, toQueue, toExchange].filter((end) => end !== undefined);
  if (given.length === 2 && fromQueue !== undefined && toBullmq !== undefined) {
    return { direction: "to-bullmq", queue: fromQueue, bullmq_queue: toBullmq } as const;
  }
  if (given.length === 2 && fromBullmq !== undefined && (toQueue ?? toExchange) !== undefined) {
    return { direction: "from-bullmq", queue: toQueue, exchange: toExchange, bullmq_queue: fromBullmq } as const;
  }
  throw new Failure(
    EXIT.usage,
    "Give --from-queue with --to-bullmq, or --from-bullmq with --to-queue or --to-exchange.",
  );
}

export const bullmqCommands: readonly Command[] = [
  command<ScheduleOptions>({
    usage: "set_schedule <name> <exchange> <routing_key> [body]",
    summary: 'Publish a message by a cron pattern or at an interval; "" is the default exchange',
    details: 'The body "-" is read from standard input.',
    options: [
      option("--cron <pattern>", "such as '0 9 * * 1-5'; a sixth field in front is seconds"),
      option("--time-zone <name>", "for --cron, such as Europe/Berlin (default: UTC)"),
      option("--every <duration>", "such as 30s, 5m, 2h or 1d", duration),
      json("--properties", 'such as {"content_type": "application/json"}'),
      json("--headers", "the headers"),
    ],
    async run(context, name, exchange, routing_key, body?: string) {
      const { vhost, print, options } = context;
      const { cron, timeZone, every, properties, headers } = options;
      print.banner(`Setting schedule '${name}' in vhost '${vhost}' ...`);
      await new Schedules(await context.broker()).set({
        vhost,
        name,
        exchange,
        routing_key,
        cron,
        time_zone: timeZone,
        every_ms: every,
        payload: body === "-" ? await readText(context) : body,
        properties: { ...properties, ...(headers && { headers }) },
      });
      await warnIfNoServer(context, "schedule");
    },
  }),
  listing({
    name: "list_schedules",
    summary: "List recurring publishes",
    defaults: ["name", "cron", "time_zone", "every_ms", "exchange", "routing_key", "next_at"],
    others: ["vhost", "state", "payload", "properties"],
    banners: ({ vhost }) => [`Listing schedules for vhost ${vhost} ...`],
    async rows({ broker, vhost }) {
      const rows = await new Schedules(await broker()).list(vhost);
      return rows.map((row) => ({ ...row, next_at: new Date(row.next_at).toISOString() }));
    },
  }),
  command({
    usage: "clear_schedule <name>",
    summary: "Stop a recurring publish",
    async run({ broker, vhost, print }, name) {
      print.banner(`Clearing schedule '${name}' in vhost '${vhost}' ...`);
      await new Schedules(await broker()).clear(vhost, name);
    },
  }),
  command<BridgeOptions>({
    usage: "set_bridge <name>",
    summary: "Feed a Warren queue into a BullMQ queue, or the reverse",
    details: "Give --from-queue with --to-bullmq, or --from-bullmq with --to-queue or --to-exchange.",
    options: [
      option("--from-queue <queue>", "the Warren queue to take messages from"),
      option("--to-bullmq <queue>", "the BullMQ queue to add them to"),
      option("--from-bullmq <queue>", "the BullMQ queue to take jobs from"),
      option("--to-queue <queue>", "the Warren queue to put them in"),
      option("--to-exchange <exchange>", "the exchange to publish them to, routed by job name"),
      option("--redis <url>", "BullMQ's Redis (default: Warren's own)"),
      option("--prefix <prefix>", "BullMQ's key prefix (default: bull)"),
      option("--max-waiting <n>", "rest while this many wait in the queue that is fed", integer(1)),
      json("--job-options", 'for each job added, such as {"attempts": 3}'),
    ],
    async run(context, name) {
      const { vhost, print, options } = context;
      const { redis, prefix, maxWaiting, jobOptions } = options;
      const bridge = { vhost, name, ...endsOf(options), redis, prefix };
      print.banner(`Setting bridge '${name}' in vhost '${vhost}' ...`);
      await new Bridges(await context.broker()).set({ ...bridge, max_waiting: maxWaiting, job_options: jobOptions });
      await warnIfNoServer(context, "bridge");
    },
  }),
  listing({
    name: "list_bridges",
    summary: "List BullMQ bridges and how they are doing",
    defaults: ["name", "direction", "queue", "exchange", "bullmq_queue", "state", "moved", "error"],
    others: ["vhost", "redis", "prefix", "max_waiting", "job_options"],
    banners: ({ vhost }) => [`Listing bridges for vhost ${vhost} ...`],
    rows: async ({ broker, vhost }) => new Bridges(await broker()).list(vhost),
  }),
  command({
    usage: "clear_bridge <name>",
    summary: "Stop a bridge; what it has not moved stays where it is",
    async run({ broker, vhost, print }, name) {
      print.banner(`Clearing bridge '${name}' in vhost '${vhost}' ...`);
      await new Bridges(await broker()).clear(vhost, name);
    },
  }),
];
