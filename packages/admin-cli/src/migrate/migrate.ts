import { compilePattern, type Vhost } from "@warrenmq/core";
import type { ChannelModel } from "amqplib";
import type { Context } from "../command.js";
import { describeImport } from "../commands/definitions.js";
import { EXIT, Failure } from "../failure.js";
import { drainQueue, type SourceMessage } from "./drain.js";
import { SourceBroker } from "./source.js";

export interface MigrateOptions {
  readonly managementUrl?: string;
  readonly definitionsOnly?: true;
  readonly messagesOnly?: true;
  readonly queues?: string;
}

interface Exported {
  readonly name: string;
  readonly vhost?: string;
  readonly user?: string;
  readonly auto_delete?: boolean;
}

type Export = Readonly<Record<string, readonly Exported[] | undefined>>;

interface Tally {
  moved: number;
  left: number;
  failures: number;
}

/** One vhost's share of the export, with the users who have permissions there. */
function narrow(all: Export, vhost: string): Export {
  const sections = ["permissions", "topic_permissions", "parameters", "policies", "exchanges", "queues", "bindings"];
  const part = Object.fromEntries(
    sections.map((name) => [name, all[name]?.filter((one) => one.vhost === vhost) ?? []]),
  );
  const users = new Set(Object.values(part).flatMap((entries) => entries.map((entry) => entry.user)));
  const vhosts = all.vhosts?.filter(({ name }) => name === vhost);
  if (!vhosts?.length) throw new Failure(EXIT.data, `RabbitMQ has no vhost '${vhost}'.`);
  return { ...part, vhosts, users: all.users?.filter(({ name }) => users.has(name)) };
}

async function moveQueues(
  context: Context,
  from: ChannelModel,
  to: Vhost,
  queues: Exported[],
  tally: Tally,
): Promise<void> {
  const { print, signal } = context;
  const publisher = to.publisher();
  for (const { name, auto_delete: autoDelete = false } of queues) {
    if (signal.aborted) return;
    const label = `queue '${name}' in vhost '${to.name}'`;
    const store = async (message: SourceMessage): Promise<void> => {
      const outcome = await publisher.send(message, { queue: name });
      if (outcome !== "stored") throw new Error(`Warren's queue is ${outcome === "rejected" ? "full" : "missing"}`);
    };
    const onProgress = (moved: number, total: number): void => print.progress(`${label}: ${moved} of ${total}`);
    const { moved, error } = await drainQueue(from, { queue: name, autoDelete, signal, store, onProgress });
    tally.moved += moved;
    if (moved > 0) print.banner(`Moved ${moved} messages of ${label}`);
    if (error) {
      tally.failures++;
      print.warn(`${label} stopped: ${error.message}`);
    }
  }
}

/** Counted last, since publishers and dead-lettering may have refilled a queue that was done. */
async function countLeft({ print }: Context, from: ChannelModel, vhost: string, queues: Exported[]): Promise<number> {
  const channel = await from.createChannel();
  // A failed check rejects with the same error.
  channel.on("error", () => {});
  let left = 0;
  for (const { name } of queues) {
    const { messageCount, consumerCount } = await channel.checkQueue(name);
    left += messageCount;
    if (messageCount === 0 && consumerCount === 0) continue;
    print.warn(
      `queue '${name}' in vhost '${vhost}' still has ${messageCount} messages and ${consumerCount} consumers in RabbitMQ`,
    );
  }
  return left;
}

async function moveVhost(
  context: Context,
  source: SourceBroker,
  name: string,
  queues: Exported[],
  tally: Tally,
): Promise<void> {
  const vhost = await (await context.broker()).vhosts.open(name);
  await vhost.refresh();
  const present = queues.filter((queue) => vhost.definitions.queues.has(queue.name));
  const connection = await source.connect(name);
  try {
    await moveQueues(context, connection, vhost, present, tally);
    tally.left += await countLeft(context, connection, name, queues);
  } finally {
    await connection.close().catch(() => {});
  }
}

export async function migrate(context: Context<MigrateOptions>, url: string): Promise<void> {
  const { print, options, signal } = context;
  const source = new SourceBroker(url, options.managementUrl);
  const isWanted = compilePattern(options.queues ?? "");
  const onlyVhost = context.chosenVhost ?? source.vhost;
  print.banner(`Migrating from RabbitMQ at ${source.address} ...`);
  const all = (await source.definitions(signal)) as Export;
  const document = onlyVhost === undefined ? all : narrow(all, onlyVhost);
  if (!options.messagesOnly) {
    const report = await (await context.admin()).definitions.import(document, undefined, { signal });
    for (const warning of report.warnings) print.warn(warning);
    print.banner(describeImport(report));
  }
  if (options.definitionsOnly) return;

  const tally: Tally = { moved: 0, left: 0, failures: 0 };
  for (const { name } of document.vhosts ?? []) {
    const queues = document.queues?.filter((queue) => queue.vhost === name && isWanted(queue.name)) ?? [];
    if (signal.aborted || queues.length === 0) continue;
    await moveVhost(context, source, name, queues, tally).catch((error: Error) => {
      tally.failures++;
      print.warn(`vhost '${name}' stopped: ${error.message}`);
    });
  }
  print.result(tally, `Moved ${tally.moved} messages in all`);
  if (signal.aborted) throw new Failure(EXIT.temporary, "Interrupted. Nothing is lost; run it again for the rest.");
  if (tally.failures > 0 || tally.left > 0) {
    throw new Failure(EXIT.temporary, "Not everything has moved. Nothing is lost; see the warnings, and run it again.");
  }
}
