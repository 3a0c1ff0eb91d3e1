import { onTestFinished } from "vitest";
import { defineScript } from "../dist/redis/script.js";
import { Store } from "../dist/redis/store.js";

const add = defineScript("add", "#!lua\nredis.call('HSET', KEYS[1], ARGV[1], ARGV[2] or '') return ARGV[1]");

export async function connect(url) {
  const store = await Store.connect(url);
  onTestFinished(() => store.close());
  return store;
}

export async function temporary(starting) {
  const started = await starting;
  onTestFinished(() => started.stop());
  return started;
}

/** A durable write that is safe to repeat. Gives the link that took it. */
export function write(store, key, field, options = {}, value = "") {
  return store.run(key, { durable: true, ...options }, async (link) => {
    await link.evaluate(add, [key], [field, value]);
    return link;
  });
}

export function hear(store, channel) {
  const events = [];
  const handle = store.listen(channel, {
    onMessage: (message) => events.push(String(message)),
    onListening: () => events.push("listening"),
    onLost: () => events.push("lost"),
  });
  return { events, handle };
}

export const alarmTypes = (store) => store.alarms().map((alarm) => alarm.type);
