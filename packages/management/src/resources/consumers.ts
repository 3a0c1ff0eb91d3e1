import type { ConsumerRow } from "@warrenmq/admin";
import { mapInTurns } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import type { Context } from "../context.js";
import type { Routes } from "../http/routes.js";
import type { ClientHistory } from "../statistics/client-history.js";

/** An AMQP connection is named `PEER_HOST:PEER_PORT -> HOST:PORT`. An SDK connection has no peer. */
export function peerOf(connection: string): { peer_host: string; peer_port: number } {
  const [, host = "", port = 0] = /^\[?([^\s\]]+)\]?:(\d+) -> /.exec(connection) ?? [];
  return { peer_host: host, peer_port: Number(port) };
}

export function consumerJson(
  { vhost, queue_name, channel_pid, ...consumer }: ConsumerRow,
  clients: ClientHistory,
): Api.Consumer {
  // An AMQP channel is named `CONNECTION (NUMBER)`; an SDK connection is its own channel 0.
  const [, connection_name = channel_pid, number = 0] = /^(.*) \((\d+)\)$/.exec(channel_pid) ?? [];
  return {
    ...consumer,
    activity_status: consumer.active ? "up" : "waiting",
    queue: { name: queue_name, vhost },
    channel_details: {
      name: channel_pid,
      connection_name,
      number: Number(number),
      ...peerOf(connection_name),
      ...clients.ownerOf(channel_pid),
    },
  };
}

export function consumers(routes: Routes, { admin, history }: Context): void {
  routes.list("/consumers/:vhost?", "management", async ({ caller, params }) =>
    mapInTurns(caller.visible(await admin.topology.consumers(params.vhost)), (row) =>
      consumerJson(row, history.clients),
    ),
  );
}
