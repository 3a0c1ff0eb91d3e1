import { randomUUID } from "node:crypto";
import { eventually } from "@warrenmq/testkit";

export const LONG_MS = 600_000;
export const QUORUM = { "x-queue-type": "quorum" };

/** Messages published together are stored together from eight up, which is a path of its own. */
export const BURSTS = [5, 40];

export function toolsFor(site) {
  const tools = {
    /** Resolves with each message's confirm. */
    publish(exchange, key, bodies, options = {}) {
      const confirm = (body) =>
        new Promise((resolve) => {
          site.observer.publish(exchange, key, Buffer.from(body), options, (error) => resolve(error ? "nack" : "ack"));
        });
      return Promise.all(bodies.map(confirm));
    },

    send: (queue, bodies, options = {}) => tools.publish("", queue, bodies, options),

    declare: (table = {}, bodies = []) => site.queue(bodies, { arguments: table }),

    async exchange(type, options = {}) {
      return (await site.observer.assertExchange(randomUUID(), type, options)).exchange;
    },

    async bound(exchange, key = "", table = {}) {
      const queue = await site.queue();
      await site.observer.bindQueue(queue, exchange, key, table);
      return queue;
    },

    /** A queue, and the queue that its dead letters go to. */
    async withDeadLetters(table = {}, bodies = []) {
      const dead = await site.queue();
      const route = { "x-dead-letter-exchange": "", "x-dead-letter-routing-key": dead };
      return { queue: await tools.declare({ ...route, ...table }, bodies), dead };
    },

    /** Gets `count` messages, waiting for those that are not there yet. */
    async take(queue, count, channel = site.observer, options = { noAck: channel === site.observer }) {
      const messages = [];
      while (messages.length < count) {
        messages.push(await eventually(() => channel.get(queue, options), { intervalMs: 5, timeoutMs: 5000 }));
      }
      return messages;
    },

    ready: async (queue) => (await site.observer.checkQueue(queue)).messageCount,

    async exists(kind, name) {
      const channel = await site.channel();
      return channel[`check${kind}`](name).then(
        () => true,
        (error) => (error.code === 404 ? false : Promise.reject(error)),
      );
    },
  };
  return tools;
}

/** Returns once all that was sent on the channel has taken effect. */
export function roundTrip(channel) {
  return channel.checkExchange("amq.direct");
}
