import { type ChannelRow, type ConnectionRow, messageCountsOf } from "@warrenmq/admin";
import { VERSION } from "@warrenmq/base";
import type { Traffic } from "@warrenmq/core";
import type { TransportOwner } from "../transport.js";

interface ConnectionIdentity {
  readonly id: string;
  readonly name: string;
  readonly vhost: string;
  readonly connectedAt: number;
}

type Activity = ReturnType<TransportOwner["activity"]>;

/** How a connection shows in `mqctl list_connections`. It has no user, since Redis does the login. */
export function connectionRow(
  { id, name, vhost, connectedAt }: ConnectionIdentity,
  { isClosing }: Activity,
): ConnectionRow {
  return {
    name: id,
    vhost,
    user: "",
    protocol: "Warren SDK",
    state: isClosing ? "closing" : "running",
    connected_at: connectedAt,
    channels: 1,
    client_properties: {
      connection_name: name,
      product: "warrenmq",
      version: VERSION,
      platform: `Node.js ${process.version}`,
    },
  };
}

/** A connection is listed as its own only channel, so that a consumer's `channel_pid` leads somewhere. */
export function channelRow({ id, vhost }: ConnectionIdentity, activity: Activity, traffic: Traffic): ChannelRow {
  const { publish, confirm, drop_unroutable } = messageCountsOf(traffic);
  return {
    name: id,
    connection: id,
    number: 0,
    vhost,
    user: "",
    confirm: true,
    transactional: false,
    messages_uncommitted: 0,
    acks_uncommitted: 0,
    prefetch_count: 0,
    global_prefetch_count: 0,
    consumer_count: activity.consumers,
    messages_unacknowledged: activity.unsettled,
    messages_unconfirmed: activity.unconfirmed,
    message_stats: { publish, confirm, drop_unroutable },
  };
}
