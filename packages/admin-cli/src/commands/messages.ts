import { isUtf8 } from "node:buffer";
import { StringDecoder } from "node:string_decoder";
import { propertiesFromJson, propertiesToJson } from "@warrenmq/admin";
import { MAX_BODY_BYTES, type PeekedMessage, type TransferResult, type Vhost } from "@warrenmq/core";
import { decodeProperties, editProperties, encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { type Command, type Context, command, option } from "../command.js";
import { EXIT, Failure } from "../failure.js";
import { integer, parseJsonObject, readInput } from "../input.js";

const PEEK_COLUMNS = [
  "ref",
  "state",
  "exchange",
  "routing_key",
  "properties",
  "payload_bytes",
  "payload_encoding",
  "payload",
];
const DELAYED_COLUMNS = ["ref", "due_at", ...PEEK_COLUMNS.slice(2)];
const LIMIT = option("--limit <n>", "at most this many (default: all that are ready at the start)", integer(1));
const PEEK_OPTIONS = [
  option("--count <n>", "how many to show", integer(1)).default(10),
  option("--truncate <bytes>", "how much of each body to show", integer(0)).default(1024),
];

interface PeekOptions {
  readonly count: number;
  readonly truncate: number;
}

type Transfer = (options: {
  limit?: number;
  signal: AbortSignal;
  onProgress(count: number): void;
}) => Promise<TransferResult>;

async function vhostOf({ broker, vhost }: Context): Promise<Vhost> {
  return (await broker()).vhosts.open(vhost);
}

/** Text is cut between characters, so that it stays text. */
function shortened(body: Buffer, bytes: number): { payload: string; payload_encoding: string } {
  if (!isUtf8(body)) return { payload: body.toString("base64", 0, bytes), payload_encoding: "base64" };
  return { payload: new StringDecoder().write(body.subarray(0, bytes)), payload_encoding: "string" };
}

function rowOf({ message, state, dueAt }: PeekedMessage, truncate: number): object {
  return {
    ref: message.ref,
    state,
    due_at: dueAt && new Date(dueAt).toISOString(),
    exchange: message.exchange,
    routing_key: message.routingKey,
    properties: propertiesToJson(decodeProperties(message.properties)),
    payload_bytes: message.body.length,
    ...shortened(message.body, truncate),
  };
}

async function peek(context: Context<PeekOptions>, queue: string, delayed: boolean): Promise<void> {
  const { print, vhost, options } = context;
  print.banner(`Listing ${delayed ? "delayed " : ""}messages of queue '${queue}' in vhost '${vhost}' ...`);
  const rows: object[] = [];
  for await (const peeked of (await vhostOf(context)).contents.peek(queue, { limit: options.count, delayed })) {
    rows.push(rowOf(peeked, options.truncate));
  }
  await print.table(delayed ? DELAYED_COLUMNS : PEEK_COLUMNS, rows);
}

async function transfer({ print, signal, options }: Context<{ limit?: number }>, done: string, run: Transfer) {
  const onProgress = (count: number): void => print.progress(`${done} ${count} messages so far`);
  const { moved, full, skipped } = await run({ limit: options.limit, signal, onProgress });
  const left = skipped > 0 ? `, and left ${skipped} that never died or whose queue is gone` : "";
  print.result({ messages: moved, skipped, full }, `${done} ${moved} messages${left}`);
  if (full.length > 0) {
    const names = full.map((name) => `'${name}'`).join(", ");
    throw new Failure(EXIT.temporary, `Stopped for want of room in ${names}. The rest are where they were.`);
  }
  if (signal.aborted) throw new Failure(EXIT.temporary, "Interrupted. Nothing is lost; run it again for the rest.");
}

function pauseCommand(name: string, doing: string, paused: boolean, summary: string): Command {
  return command({
    usage: `${name} <queue>`,
    summary,
    async run(context, queue) {
      context.print.banner(`${doing} queue '${queue}' in vhost '${context.vhost}' ...`);
      await (await vhostOf(context)).contents.setPaused(queue, paused);
    },
  });
}

function removeCommand(name: string, summary: string): Command {
  return command({
    usage: `${name} <queue> <refs...>`,
    summary,
    async run(context, queue, ...refs) {
      const { contents } = await vhostOf(context);
      for (const ref of refs) {
        context.print.banner(`Removing message ${ref} from queue '${queue}' in vhost '${context.vhost}' ...`);
        await contents.remove(queue, ref);
      }
    },
  });
}

export const messageCommands: readonly Command[] = [
  command<{ properties?: Record<string, unknown>; headers?: Record<string, unknown>; delay?: number }>({
    usage: "publish <exchange> <routing_key> [body]",
    summary: 'Publish one message and wait for its confirm; "" is the default exchange',
    details: "Without the body argument it is read from standard input.",
    options: [
      option("--properties <json>", 'such as {"content_type": "text/plain"}', (text) =>
        parseJsonObject(text, "--properties"),
      ),
      option("--headers <json>", "the headers", (text) => parseJsonObject(text, "--headers")),
      option("--delay <ms>", "deliver it no sooner than this", integer(0)),
    ],
    async run(context, exchange, routingKey, text?: string) {
      const { properties: given, headers, delay } = context.options;
      const body =
        text === undefined ? await readInput("-", context.stdin, MAX_BODY_BYTES, context.signal) : Buffer.from(text);
      const properties = propertiesFromJson({ delivery_mode: 2, ...given });
      const added = tableFromPlain({ ...headers, ...(delay !== undefined && { "x-delay": delay }) });
      const outcome = await (await vhostOf(context)).publisher().send({
        exchange: exchange === "amq.default" ? "" : exchange,
        routingKey,
        properties: editProperties(encodeProperties(properties), { setHeaders: added }),
        body,
      });
      if (outcome === "unroutable") throw new Failure(EXIT.data, "No queue took the message. See: mqctl list_bindings");
      if (outcome === "rejected")
        throw new Failure(
          EXIT.temporary,
          "A full queue refused the message. See: mqctl list_queues name messages features",
        );
      context.print.result({ routed: true }, "Message published");
    },
  }),
  command<PeekOptions>({
    usage: "peek_messages <queue>",
    summary: "Show waiting messages without consuming them",
    options: PEEK_OPTIONS,
    run: (context, queue) => peek(context, queue, false),
  }),
  command<PeekOptions>({
    usage: "list_delayed <queue>",
    summary: "Show delayed messages, soonest first",
    details: "To count them: mqctl list_queues name messages_delayed",
    options: PEEK_OPTIONS,
    run: (context, queue) => peek(context, queue, true),
  }),
  removeCommand("remove_message", "Delete messages, by the refs that peek_messages shows"),
  removeCommand("cancel_delayed", "Delete delayed messages, by the refs that list_delayed shows"),
  command<{ limit?: number }>({
    usage: "move_messages <source> <target>",
    summary: "Move ready messages to the end of another queue",
    options: [LIMIT],
    interruptible: true,
    async run(context, source, target) {
      context.print.banner(`Moving messages from queue '${source}' to '${target}' in vhost '${context.vhost}' ...`);
      const { contents } = await vhostOf(context);
      await transfer(context, "Moved", (options) => contents.move(source, target, options));
    },
  }),
  command<{ limit?: number }>({
    usage: "replay_dead_letters <queue>",
    summary: "Send dead letters back to the queues that they last died in",
    details: "A message whose queue is gone, or that never died, stays where it is.",
    options: [LIMIT],
    interruptible: true,
    async run(context, queue) {
      context.print.banner(`Replaying dead letters of queue '${queue}' in vhost '${context.vhost}' ...`);
      const { contents } = await vhostOf(context);
      await transfer(context, "Replayed", (options) => contents.replay(queue, options));
    },
  }),
  command({
    usage: "purge_queue <queue>",
    summary: "Delete every message that no consumer holds",
    async run(context, queue) {
      context.print.banner(`Purging queue '${queue}' in vhost '${context.vhost}' ...`);
      context.print.result({ messages: await (await vhostOf(context)).contents.purge(queue) });
    },
  }),
  pauseCommand("pause_queue", "Pausing", true, "Stop a queue's deliveries; it still takes messages"),
  pauseCommand("resume_queue", "Resuming", false, "Start a paused queue's deliveries again"),
];
