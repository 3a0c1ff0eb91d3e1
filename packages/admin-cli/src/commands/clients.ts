import type { ConnectionFilter } from "@warrenmq/admin";
import { type Command, type Context, command, listing, option } from "../command.js";
import { EXIT, Failure } from "../failure.js";
import { integer } from "../input.js";
import { argumentsCell } from "../output/cells.js";

async function close({ admin }: Context, filter: ConnectionFilter, reason: string, limit?: number): Promise<number> {
  return (await admin()).clients.close(filter, reason, limit);
}

export const clientCommands: readonly Command[] = [
  listing({
    name: "list_connections",
    summary: "List the connections of all servers and SDK clients",
    defaults: ["user", "peer_host", "peer_port", "state"],
    others: `name pid node vhost protocol host port ssl auth_mechanism channels timeout frame_max channel_max
      client_properties connected_at recv_oct send_oct`.split(/\s+/),
    banners: () => ["Listing connections ..."],
    async rows({ admin, chosenVhost }) {
      const rows = await (await admin()).clients.connections({ vhost: chosenVhost });
      return rows.map((row) => ({ ...row, pid: row.name, client_properties: argumentsCell(row.client_properties) }));
    },
  }),
  listing({
    name: "list_channels",
    summary: "List the channels of all servers; an SDK client counts as one",
    defaults: ["pid", "user", "consumer_count", "messages_unacknowledged"],
    others: `name connection number node vhost transactional confirm messages_unconfirmed messages_uncommitted
      acks_uncommitted prefetch_count global_prefetch_count`.split(/\s+/),
    banners: () => ["Listing channels ..."],
    async rows({ admin, chosenVhost }) {
      return (await (await admin()).clients.channels({ vhost: chosenVhost })).map((row) => ({ ...row, pid: row.name }));
    },
  }),
  command({
    usage: "close_connection <name> <reason>",
    summary: "Close one connection, by the name or pid that list_connections shows",
    async run(context, name, reason) {
      context.print.banner(`Closing connection ${name}, reason: ${reason}...`);
      if ((await close(context, { name }, reason)) === 0) {
        throw new Failure(EXIT.data, `No connection is named '${name}'. See: mqctl list_connections name`);
      }
    },
  }),
  command<{ global?: true; limit: number }>({
    usage: "close_all_connections <reason>",
    summary: "Close a vhost's connections",
    options: [
      option("--global", "in all vhosts"),
      option("--limit <n>", "close only this many; 0 for all", integer(0)).default(0),
    ],
    async run(context, reason) {
      const { print, vhost, options } = context;
      const which = `${options.limit || "all"} connections${options.global ? "" : ` in vhost ${vhost}`}`;
      print.banner(`Closing ${which}, reason: ${reason}...`);
      const closed = await close(context, options.global ? {} : { vhost }, reason, options.limit || undefined);
      print.result({ closed }, `Closed ${closed} connections`);
    },
  }),
  command({
    usage: "close_all_user_connections <user> <reason>",
    summary: "Close a user's connections",
    async run(context, user, reason) {
      context.print.banner(`Closing connections of user ${user}, reason: ${reason}...`);
      await close(context, { user }, reason);
    },
  }),
];
