import type { QueueDefinitionRow, QueueRow } from "@warrenmq/admin";
import { hasCode } from "@warrenmq/base";
import { type Command, type Context, command, listing, option } from "../command.js";
import { EXIT } from "../failure.js";
import { parseJsonObject } from "../input.js";
import { argumentsCell } from "../output/cells.js";

/** Running totals since the queue was declared, each with its name in `message_stats`. */
const TOTALS: Readonly<Record<string, keyof QueueRow["message_stats"]>> = {
  messages_published: "publish",
  messages_delivered: "deliver_get",
  messages_redelivered: "redeliver",
  messages_acknowledged: "ack",
  messages_dead_lettered: "dead_letter",
  messages_deduplicated: "deduplicate",
};

/** These need a look at each queue. The other columns come from the definitions alone. */
const LIVE_COLUMNS: readonly string[] = `state messages_ready messages_unacknowledged messages_delayed messages_retrying
  messages_key_blocked messages_dlx dead_letters_dropped message_bytes_ready consumers oldest_message_age`
  .split(/\s+/)
  .concat(Object.keys(TOTALS));

const ARGUMENTS = option("--arguments <json>", "arguments, as a JSON object", (text) =>
  parseJsonObject(text, "--arguments"),
).default({});
const DECLARE_OPTIONS = [
  option("--no-durable", "record it as transient"),
  option("--auto-delete", "delete it when its last user goes").default(false),
  ARGUMENTS,
];
const BINDING_OPTIONS = [
  option("--destination-type <type>", "what the destination is").choices(["queue", "exchange"]).default("queue"),
  ARGUMENTS,
];

interface DeclareOptions {
  readonly durable: boolean;
  readonly autoDelete: boolean;
  readonly arguments: Record<string, unknown>;
}

interface BindingOptions {
  readonly destinationType: "queue" | "exchange";
  readonly arguments: Record<string, unknown>;
}

/** rabbitmqctl lists a missing vhost as empty and succeeds. Scripts get the same, and a person gets a hint. */
async function orEmpty<Row>({ print }: Context, rows: Promise<Row[]>): Promise<Row[]> {
  return rows.catch((error: unknown) => {
    if (!hasCode(error, "not_found")) throw error;
    print.warn(error.message);
    return [];
  });
}

function queueCells(row: QueueDefinitionRow & Partial<QueueRow>, columns: readonly string[]): object {
  const cells: Record<string, unknown> = {};
  for (const name of columns) {
    const total = TOTALS[name];
    cells[name] = total ? row.message_stats?.[total] : row[name as keyof QueueRow];
  }
  if ("arguments" in cells) cells.arguments = argumentsCell(row.arguments);
  if (typeof row.oldest_message_age_ms === "number")
    cells.oldest_message_age = Math.floor(row.oldest_message_age_ms / 1000);
  return cells;
}

function bindingCommand(verb: "bind" | "unbind", usage: string, summary: string): Command {
  return command<BindingOptions>({
    usage: `${usage} <source> <destination> [routing_key]`,
    summary,
    options: BINDING_OPTIONS,
    async run({ print, admin, vhost, options }, source, destination, routingKey = "") {
      const { destinationType: type } = options;
      const [doing, to] = verb === "bind" ? ["Binding", "to"] : ["Unbinding", "from"];
      print.banner(`${doing} ${type} '${destination}' ${to} exchange '${source}' in vhost '${vhost}' ...`);
      const row = { vhost, source, destination, routing_key: routingKey, arguments: options.arguments };
      await (await admin()).topology[verb]({ ...row, destination_type: type });
    },
  });
}

export const topologyCommands: readonly Command[] = [
  listing({
    name: "list_queues",
    summary: "List queues, with exact counts",
    defaults: ["name", "messages"],
    others: [
      ...LIVE_COLUMNS,
      ...`type durable auto_delete exclusive owner_pid arguments policy operator_policy effective_policy_definition features`.split(
        " ",
      ),
    ],
    options: ["--online", "--local"].map((flag) => option(flag, "").hideHelp()),
    banners: ({ vhost, timeoutMs }) => [
      `Timeout: ${(timeoutMs / 1000).toFixed(1)} seconds ...`,
      `Listing queues for vhost ${vhost} ...`,
    ],
    async rows(context, columns) {
      const { topology } = await context.admin();
      const isLive = columns.some((name) => name === "messages" || LIVE_COLUMNS.includes(name));
      const rows = isLive ? topology.queues(context.vhost) : topology.queueDefinitions(context.vhost);
      return (await orEmpty<QueueDefinitionRow>(context, rows)).map((row) => queueCells(row, columns));
    },
  }),
  listing({
    name: "list_exchanges",
    summary: "List exchanges",
    defaults: ["name", "type"],
    others: ["durable", "auto_delete", "internal", "arguments", "policy"],
    banners: ({ vhost }) => [`Listing exchanges for vhost ${vhost} ...`],
    async rows(context) {
      const rows = await orEmpty(context, (await context.admin()).topology.exchanges(context.vhost));
      return rows.map((row) => ({ ...row, arguments: argumentsCell(row.arguments) }));
    },
  }),
  listing({
    name: "list_bindings",
    summary: "List bindings",
    defaults: ["source_name", "source_kind", "destination_name", "destination_kind", "routing_key", "arguments"],
    others: ["vhost"],
    banners: ({ vhost }) => [`Listing bindings for vhost ${vhost}...`],
    async rows(context) {
      const rows = await orEmpty(context, (await context.admin()).topology.bindings(context.vhost));
      return rows.map((row) => ({
        ...row,
        source_name: row.source,
        source_kind: "exchange",
        destination_name: row.destination,
        destination_kind: row.destination_type,
        arguments: argumentsCell(row.arguments),
      }));
    },
  }),
  listing({
    name: "list_consumers",
    summary: "List consumers, over AMQP and the SDK",
    defaults: ["queue_name", "channel_pid", "consumer_tag", "ack_required", "prefetch_count", "active", "arguments"],
    others: ["exclusive", "activity_status"],
    banners: ({ vhost }) => [`Listing consumers in vhost ${vhost} ...`],
    async rows(context) {
      const rows = await orEmpty(context, (await context.admin()).topology.consumers(context.vhost));
      return rows.map((row) => ({
        ...row,
        activity_status: row.active ? "up" : "waiting",
        arguments: argumentsCell(row.arguments),
      }));
    },
  }),
  command<DeclareOptions & { type?: string }>({
    usage: "declare_queue <name>",
    summary: "Create a queue, unless it exists with the same settings",
    options: [option("--type <type>", "classic or quorum"), ...DECLARE_OPTIONS],
    async run({ print, admin, vhost, options: { type, durable, autoDelete, arguments: given } }, name) {
      print.banner(`Declaring queue '${name}' in vhost '${vhost}' ...`);
      const all = type === undefined ? given : { ...given, "x-queue-type": type };
      await (await admin()).topology.declareQueue({ vhost, name, durable, auto_delete: autoDelete, arguments: all });
    },
  }),
  command<DeclareOptions & { type: string; internal: boolean }>({
    usage: "declare_exchange <name>",
    summary: "Create an exchange, unless it exists with the same settings",
    options: [
      option("--type <type>", "direct, fanout, topic, headers, x-consistent-hash or x-delayed-message").default(
        "direct",
      ),
      option("--internal", "only other exchanges may send to it").default(false),
      ...DECLARE_OPTIONS,
    ],
    async run({ print, admin, vhost, options }, name) {
      print.banner(`Declaring exchange '${name}' in vhost '${vhost}' ...`);
      await (await admin()).topology.declareExchange({ ...options, vhost, name, auto_delete: options.autoDelete });
    },
  }),
  bindingCommand("bind", "declare_binding", "Bind a queue or an exchange to an exchange"),
  bindingCommand("unbind", "delete_binding", "Remove a binding"),
  command<{ ifEmpty?: true; ifUnused?: true }>({
    usage: "delete_queue <name>",
    summary: "Delete a queue and its messages",
    options: [
      option("-e, --if-empty", "only if it has no messages, in any state"),
      option("-u, --if-unused", "only if it has no consumers"),
    ],
    exitCodes: { not_found: EXIT.usage },
    async run({ print, admin, vhost, options: { ifEmpty, ifUnused } }, name) {
      const conditions = [ifEmpty && "if queue is empty ", ifUnused && "if queue is unused "].filter(Boolean);
      print.banner(`Deleting queue '${name}' on vhost '${vhost}' ${conditions.join("and ")}...`);
      const lost = await (await admin()).topology.deleteQueue(vhost, name, { ifEmpty, ifUnused });
      const { ready, unacked, delayed, retrying, deadLetters } = lost;
      const others = Object.entries({
        unacknowledged: unacked,
        delayed,
        retrying,
        "waiting to be dead-lettered": deadLetters,
      })
        .filter(([, count]) => count > 0)
        .map(([state, count]) => `, ${count} ${state}`);
      print.result(
        { messages: ready + unacked + delayed + retrying + deadLetters, ...lost },
        `Queue was successfully deleted with ${ready} ready messages${others.join("")}`,
      );
    },
  }),
  command<{ ifUnused?: true }>({
    usage: "delete_exchange <name>",
    summary: "Delete an exchange and its bindings",
    options: [option("-u, --if-unused", "only if nothing is bound to it")],
    async run({ print, admin, vhost, options: { ifUnused } }, name) {
      print.banner(`Deleting exchange '${name}' in vhost '${vhost}' ...`);
      await (await admin()).topology.deleteExchange(vhost, name, { ifUnused });
    },
  }),
];
