import type { ChannelRow, ConnectionFilter, ConnectionRow } from "@warrenmq/admin";
import { mapInTurns } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import type { Context } from "../context.js";
import { found } from "../http/errors.js";
import type { Call, Routes } from "../http/routes.js";
import type { Caller } from "../security/caller.js";
import { SampleQuery } from "../statistics/figures.js";
import { measuredRows } from "../statistics/measured-rows.js";
import { consumerJson, peerOf } from "./consumers.js";

/** Without the monitoring tag, a user sees only their own connections. */
export function seenBy(caller: Caller, filter: ConnectionFilter = {}): ConnectionFilter {
  return caller.has("monitoring") ? filter : { ...filter, user: caller.name };
}

export function connections(routes: Routes, { admin: { clients, topology }, history }: Context): void {
  const connectionJson = (row: ConnectionRow, asked: SampleQuery): Api.Connection & Api.Table => ({
    ssl: false,
    type: "network",
    ...row,
    ...history.clients.bytesOf(row, asked),
  });
  const channelJson = (row: ChannelRow, asked: SampleQuery): object => ({
    ...row,
    state: "running",
    connection_details: { name: row.connection, ...peerOf(row.connection) },
    message_stats: history.clients.messagesOf(row, asked),
  });
  const connectionsFor = async (caller: Caller, filter: ConnectionFilter): Promise<ConnectionRow[]> =>
    mapInTurns(await clients.connections(seenBy(caller, filter)), (row) => ({
      ...row,
      user_provided_name: row.client_properties.connection_name,
    }));
  const close = ({ caller, request }: Pick<Call, "caller" | "request">, filter: ConnectionFilter): Promise<number> => {
    if (filter.user !== caller.name) caller.require("administrator");
    return clients.close(filter, String(request.headers["x-reason"] ?? "Closed via management plugin"));
  };

  for (const path of ["/connections", "/vhosts/:vhost/connections"]) {
    routes.list(path, "management", async (call) =>
      measuredRows(call, await connectionsFor(call.caller, call.params), connectionJson),
    );
  }
  routes.get("/connections/:name", "management", async ({ caller, params, query }) =>
    connectionJson(found((await connectionsFor(caller, params))[0]), query(SampleQuery)),
  );
  routes.delete("/connections/:name", "management", async (call) => {
    const { name, user } = found((await connectionsFor(call.caller, call.params))[0]);
    await close(call, { name, user });
  });

  routes.list("/connections/username/:user", "management", async (call) => {
    if (call.params.user !== call.caller.name) call.caller.require("monitoring");
    return measuredRows(call, await connectionsFor(call.caller, call.params), connectionJson);
  });
  routes.delete("/connections/username/:user", "management", (call) => close(call, call.params));

  for (const path of ["/channels", "/vhosts/:vhost/channels", "/connections/:name/channels"]) {
    routes.list(path, "management", async (call) =>
      measuredRows(call, await clients.channels(seenBy(call.caller, call.params)), channelJson),
    );
  }
  routes.get("/channels/:name", "management", async ({ caller, params, query }) => {
    const row = found((await clients.channels(seenBy(caller, params))).find(({ name }) => name === params.name));
    const consumers = row.consumer_count > 0 ? await topology.consumers(row.vhost) : [];
    const own = consumers.filter(({ channel_pid }) => channel_pid === row.name);
    const consumer_details = await mapInTurns(own, (consumer) => consumerJson(consumer, history.clients));
    return { ...channelJson(row, query(SampleQuery)), consumer_details };
  });
}
