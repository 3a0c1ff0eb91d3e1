import { onTestFinished } from "vitest";
import { RedisClient } from "../dist/client.js";
import { defineScripts } from "../dist/script.js";

const { add } = defineScripts("", {
  add: { flags: [], body: "redis.call('HSET', KEYS[1], ARGV[1], ARGV[2] or '') return ARGV[1]" },
});

export async function connect(url) {
  const client = await RedisClient.connect(url);
  onTestFinished(() => client.close());
  return client;
}

export async function temporary(starting) {
  const started = await starting;
  onTestFinished(() => started.stop());
  return started;
}

/** A durable write that is safe to repeat. Gives the link that took it. */
export function write(client, key, field, options = {}, value = "") {
  return client.run(key, { durable: true, ...options }, async (link) => {
    await link.evaluate(add, [key], [field, value]);
    return link;
  });
}

export function hear(client, channel) {
  const events = [];
  const handle = client.listen(channel, {
    onMessage: (message) => events.push(String(message)),
    onListening: () => events.push("listening"),
    onLost: () => events.push("lost"),
  });
  return { events, handle };
}

export const alarmTypes = (client) => client.alarms().map((alarm) => alarm.type);
