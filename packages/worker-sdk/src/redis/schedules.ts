import { isUtf8 } from "node:buffer";
import { isDeepStrictEqual } from "node:util";
import { propertiesFromJson, propertiesToJson } from "@warrenmq/admin";
import { Schedules } from "@warrenmq/admin/schedules";
import { hasCode } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import { decodeProperties, encodeProperties } from "@warrenmq/wire";
import { readProperties } from "../messages/properties.js";
import { invalid } from "../options.js";
import type { Transport } from "../transport.js";

/** The same schedules that `mqctl` and the console show, which keep their message as JSON. */
export function schedulesOf(broker: Broker, vhost: string): Transport["schedules"] {
  const schedules = new Schedules(broker);
  return {
    async set(name, { cron, timeZone, everyMs }, { exchange, routingKey, properties: bytes, body }) {
      const properties = propertiesToJson(decodeProperties(bytes));
      const atTick = encodeProperties(propertiesFromJson(properties));
      if (!isDeepStrictEqual(readProperties(atTick), readProperties(bytes))) {
        throw invalid("a schedule's headers must be JSON data, with no Date, bytes or BigInt");
      }
      if (!isUtf8(body)) throw invalid("a schedule's body must be text or JSON data");
      const timing = { cron, time_zone: timeZone, every_ms: everyMs };
      await schedules.set({
        vhost,
        name,
        ...timing,
        exchange,
        routing_key: routingKey,
        payload: body.toString(),
        properties,
      });
    },

    async clear(name) {
      try {
        await schedules.clear(vhost, name);
        return true;
      } catch (error) {
        if (hasCode(error, "not_found")) return false;
        throw error;
      }
    },

    async list() {
      return (await schedules.list(vhost)).map((row) => ({
        name: row.name,
        ...(row.cron === undefined ? { everyMs: row.every_ms } : { cron: row.cron, timeZone: row.time_zone }),
        exchange: row.exchange,
        routingKey: row.routing_key,
        nextAt: new Date(row.next_at),
        state: row.state,
      }));
    },
  };
}
