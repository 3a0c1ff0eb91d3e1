import { randomUUID } from "node:crypto";
import { Admin } from "@warrenmq/admin";
import { startGateway } from "@warrenmq/amqp-gateway";
import { Broker } from "@warrenmq/core";
import { eventually } from "@warrenmq/testkit";
import amqp from "amqplib";
import { afterAll, afterEach, beforeAll } from "vitest";
import { RawClient } from "./raw-client.js";

/** One Redis deployment and one gateway for the enclosing tests. What a test opens is closed after it. */
export function useGateway(start, redisOptions = {}) {
  const cleanups = [];
  const site = {
    async addGateway(options = {}) {
      const gateway = await startGateway({ broker: site.broker, host: "127.0.0.1", port: 0, ...options });
      cleanups.push(() => gateway.close());
      return gateway;
    },

    /** A gateway with a broker of its own, as another process would have. */
    async remoteGateway() {
      site.remoteBroker ??= await Broker.open(site.redis.url, { role: "server" });
      return site.addGateway({ broker: site.remoteBroker });
    },

    async connect({ port = site.port, socket, ...login } = {}) {
      const connection = await amqp.connect({ hostname: "127.0.0.1", port, ...login }, { noDelay: true, ...socket });
      connection.on("error", () => {});
      cleanups.push(() => drop(connection));
      return connection;
    },

    async channel(login) {
      return channelOn(await site.connect(login));
    },

    async raw({ port = site.port, ...options } = {}) {
      const client = await RawClient.open(port, options);
      cleanups.push(() => client.socket.destroy());
      return client;
    },

    /** A new queue that holds these bodies. */
    async queue(bodies = [], options = {}) {
      const { queue } = await site.observer.assertQueue(randomUUID(), options);
      for (const body of bodies) site.observer.sendToQueue(queue, Buffer.from(body));
      await site.observer.waitForConfirms();
      return queue;
    },

    async counts(queue) {
      const row = await site.admin.topology.queue("/", queue);
      return { ready: row.messages_ready, unacked: row.messages_unacknowledged };
    },

    /** Empties the queue. A redelivered message's body gets a star. */
    async drain(queue) {
      const bodies = [];
      for (let message = await site.observer.get(queue, { noAck: true }); message; ) {
        bodies.push(label(message));
        message = await site.observer.get(queue, { noAck: true });
      }
      return bodies;
    },
  };

  beforeAll(async () => {
    site.redis = await start(redisOptions);
    site.broker = await Broker.open(site.redis.url, { role: "server" });
    site.admin = new Admin(site.broker);
    await site.admin.users.seedDefault();
    site.gateway = await startGateway({ broker: site.broker, host: "127.0.0.1", port: 0 });
    site.port = site.gateway.port;
    const connection = await amqp.connect(`amqp://127.0.0.1:${site.port}`, { noDelay: true });
    site.observer = await connection.on("error", () => {}).createConfirmChannel();
  });

  afterEach(async () => {
    for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
  });

  afterAll(async () => {
    await site.gateway?.close();
    await site.broker?.close();
    await site.remoteBroker?.close();
    await site.redis?.stop();
  });

  return site;
}

/** `failure` resolves with the text that the broker closes the channel with. */
export async function channelOn(connection, create = "createConfirmChannel") {
  const channel = await connection[create]();
  channel.failure = new Promise((resolve) => channel.on("error", (error) => resolve(error.message)));
  return channel;
}

/** Resolves with the text that the broker closes the connection with. */
export function closure(connection) {
  return new Promise((resolve) => connection.on("close", (error) => resolve(error?.message)));
}

/** Ends a connection as a crash would. */
export function drop(connection) {
  connection.connection.stream.destroy(new Error("dropped"));
}

export function label({ content, fields }) {
  return `${content}${fields.redelivered ? "*" : ""}`;
}

export function numbers(count) {
  return Array.from({ length: count }, (_, index) => String(index + 1));
}

export async function consume(channel, queue, options = {}) {
  const messages = [];
  const { consumerTag } = await channel.consume(queue, (message) => messages.push(message), options);
  const reach = (count) => eventually(() => messages.length >= count && messages, { intervalMs: 2 });
  return { consumerTag, messages, reach };
}
