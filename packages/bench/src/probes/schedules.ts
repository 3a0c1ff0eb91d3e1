import { setTimeout as sleep } from "node:timers/promises";
import { type Connection, connect } from "@warrenmq/worker-sdk";
import type { WarrenBroker } from "../brokers/broker.js";
import { startWarrenBroker } from "../brokers/on-redis.js";
import { spell } from "../numbers.js";
import { quantile } from "../statistics.js";
import { askHttp } from "./installation.js";
import { type Figure, figure, type Probe, type ProbeOptions, using } from "./probe.js";

const SCHEDULES = 500;
const EVERY_MS = 1000;
const QUEUE = "ticks";

function measure({ scale, seconds, repeats }: ProbeOptions): Promise<Figure[]> {
  const count = Math.ceil(SCHEDULES * scale);
  const intervals = Math.ceil((seconds * repeats * 1000) / EVERY_MS);
  async function timeTicks(broker: WarrenBroker, connection: Connection): Promise<Figure[]> {
    const ticks: { dueAt: number; lateMs: number }[] = [];
    await connection.declareQueue(QUEUE);
    await connection.consume(QUEUE, { prefetch: SCHEDULES }, ({ headers }) => {
      const dueAt = Date.parse(String(headers["x-scheduled-at"]));
      ticks.push({ dueAt, lateMs: Date.now() - dueAt });
    });
    const schedule = JSON.stringify({ every_ms: EVERY_MS, routing_key: QUEUE, payload: "tick" });
    for (let index = 0; index < count; index++) await askHttp(broker, `PUT /api/schedules/%2F/s${index}`, schedule);

    // An interval before for the last schedule to start, and one after for the last tick to arrive.
    const from = Date.now() + EVERY_MS;
    await sleep((intervals + 2) * EVERY_MS);
    const timed = ticks.filter(({ dueAt }) => dueAt >= from && dueAt < from + intervals * EVERY_MS);
    if (timed.length === 0) throw new Error("no tick arrived");
    const lateness = timed.map(({ lateMs }) => lateMs).sort((a, b) => a - b);
    return [
      figure(
        `Ticks delivered, of ${spell(count)} schedules due every second`,
        (100 * timed.length) / count / intervals,
        "%",
      ),
      figure("Their median lateness at the worker", quantile(lateness, 0.5), "ms"),
      figure("Its 99th percentile", quantile(lateness, 0.99), "ms"),
    ];
  }
  return using([startWarrenBroker()], async (broker) => {
    const connection = await connect(broker.redisUrl);
    return timeTicks(broker, connection).finally(() => connection.close());
  });
}

export const SCHEDULES_PROBE: Probe = {
  name: "schedules",
  title: "How late the ticks of many schedules come",
  subject: "sdk",
  measure,
};
