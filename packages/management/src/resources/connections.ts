import type { ChannelRow, ConnectionFilter, ConnectionRow } from "@warrenmq/admin";
import type { Api } from "@warrenmq/console";
import type { Context } from "../context.js";
import { found } from "../http/errors.js";
import type { Call, Routes } from "../http/routes.js";
import type { Caller } from "../security/caller.js";

/** Without the monitoring tag, a user sees only their own connections. */
export function seenBy(caller: Caller, filter: ConnectionFilter = {}): ConnectionFilter {
  return caller.has("monitoring") ? filter : { ...filter, user: caller.name };
}

const connectionJson = (row: ConnectionRow): Api.Connection & Api.Table => ({
  ssl: false,
  type: "network",
  user_provided_name: row.client_properties.connection_name,
  ...row,
});

const channelJson = (row: ChannelRow): object => ({
  ...row,
  state: "running",
  connection_details: { name: row.connection },
});

export function connections(routes: Routes, { admin: { clients } }: Context): void {
  const connectionsFor = async (caller: Caller, filter: ConnectionFilter): Promise<Api.Connection[]> =>
    (await clients.connections(seenBy(caller, filter))).map(connectionJson);
  const close = ({ caller, request }: Pick<Call, "caller" | "request">, filter: ConnectionFilter): Promise<number> => {
    if (filter.user !== caller.name) caller.require("administrator");
    return clients.close(filter, String(request.headers["x-reason"] ?? "Closed via management plugin"));
  };

  for (const path of ["/connections", "/vhosts/:vhost/connections"]) {
    routes.list(path, "management", ({ caller, params }) => connectionsFor(caller, params));
  }
  routes.get("/connections/:name", "management", async ({ caller, params }) =>
    found((await connectionsFor(caller, params))[0]),
  );
  routes.delete("/connections/:name", "management", async (call) => {
    const { name, user } = found((await connectionsFor(call.caller, call.params))[0]);
    await close(call, { name, user });
  });

  routes.list("/connections/username/:user", "management", async ({ caller, params }) => {
    if (params.user !== caller.name) caller.require("monitoring");
    return connectionsFor(caller, params);
  });
  routes.delete("/connections/username/:user", "management", (call) => close(call, call.params));

  for (const path of ["/channels", "/vhosts/:vhost/channels", "/connections/:name/channels"]) {
    routes.list(path, "management", async ({ caller, params }) =>
      (await clients.channels(seenBy(caller, params))).map(channelJson),
    );
  }
  routes.get("/channels/:name", "management", async ({ caller, params }) =>
    channelJson(found((await clients.channels(seenBy(caller))).find(({ name }) => name === params.name))),
  );
}
