import type { ConsumerRow } from "@warrenmq/admin";
import type { Api } from "@warrenmq/console";
import type { Context } from "../context.js";
import type { Routes } from "../http/routes.js";

export function consumerJson({ vhost, queue_name, channel_pid, ...consumer }: ConsumerRow): Api.Consumer {
  // An AMQP channel is named `CONNECTION (NUMBER)`; an SDK connection is its own channel 0.
  const [, connection_name = channel_pid, number = 0] = /^(.*) \((\d+)\)$/.exec(channel_pid) ?? [];
  return {
    ...consumer,
    activity_status: consumer.active ? "up" : "waiting",
    queue: { name: queue_name, vhost },
    channel_details: { name: channel_pid, connection_name, number: Number(number) },
  };
}

export function consumers(routes: Routes, { admin }: Context): void {
  routes.list("/consumers/:vhost?", "management", async ({ caller, params }) =>
    caller.visible(await admin.topology.consumers(params.vhost)).map(consumerJson),
  );
}
