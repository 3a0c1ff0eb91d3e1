import { type Connection, connect } from "@warrenmq/worker-sdk";
import { spell } from "../numbers.js";
import { median } from "../statistics.js";
import type { Trial } from "../trial.js";
import { BULK } from "../workload.js";
import { type Figure, figure, inTrial, type Probe, type ProbeOptions, runsOf } from "./probe.js";

const HOUR_MS = 3_600_000;
const SHORT_DELAY_MS = 50;
const SHORT_DELAYS = 40;
const SENT_AT_ONCE = 1000;

/** From the publish call, so its own time counts as lateness too. */
async function worstLatenessMs(connection: Connection, queue: string): Promise<number> {
  let arrive = (): void => {};
  await connection.declareQueue(queue);
  await connection.consume(queue, () => arrive());
  let worst = 0;
  for (let sent = 0; sent < SHORT_DELAYS; sent++) {
    const arrival = new Promise<void>((resolve) => {
      arrive = resolve;
    });
    const dueAt = performance.now() + SHORT_DELAY_MS;
    await Promise.all([connection.send(queue, "", { delayMs: SHORT_DELAY_MS }), arrival]);
    worst = Math.max(worst, performance.now() - dueAt);
  }
  return worst;
}

async function rateOf(trial: Trial, options: ProbeOptions): Promise<number> {
  return median((await runsOf(trial, options)).map(({ perSecond }) => perSecond));
}

function measure(options: ProbeOptions): Promise<Figure[]> {
  const pending = Math.ceil(1000 * options.scale) * SENT_AT_ONCE;
  return inTrial(options, "sdk", BULK, async (trial, broker) => {
    const connection = await connect(broker.redisUrl);
    try {
      const lateness = await worstLatenessMs(connection, "soon");
      await trial.warmUp(options.seconds);
      const before = await rateOf(trial, options);
      for (let first = 0; first < pending; first += SENT_AT_ONCE) {
        // No two delays are alike, so that none are packed.
        const send = (_: unknown, at: number): Promise<unknown> =>
          connection.send(trial.firstQueue, "", { delayMs: HOUR_MS + first + at });
        await Promise.all(Array.from({ length: SENT_AT_ONCE }, send));
      }
      const ratio = (await rateOf(trial, options)) / before;
      return [
        figure(`Rate of a queue with ${spell(pending)} pending delays, against none`, ratio, "×"),
        figure(`The latest of ${SHORT_DELAYS} delayed messages on an idle broker, past its time`, lateness, "ms"),
      ];
    } finally {
      await connection.close();
    }
  });
}

export const DELAYS_PROBE: Probe = {
  name: "delays",
  title: "Lateness, and the cost of pending delays",
  subject: "sdk",
  measure,
};
