import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "./client.js";
import { Comparable } from "./comparable.js";
import type { Step } from "./step.js";

const AGREE_WITHIN_MS = 3000;
const LONGEST_PAUSE_MS = 100;

/** RabbitMQ can deliver to a channel that it has closed, and crashes a channel whose queue has changed its type. */
const REFERENCE_FAULT = /Frame on unknown channel|541 \(INTERNAL-ERROR\)/;

/** Steps that change no queue, unless they close their channel. */
const QUIET: ReadonlySet<Step["do"]> = new Set([
  "declareExchange",
  "checkExchange",
  "deleteExchange",
  "bindQueue",
  "unbindQueue",
  "bindExchange",
  "unbindExchange",
  "confirm",
  "tx",
]);

export interface Brokers {
  readonly rabbitmq: string;
  readonly warren: string;
}

export interface Outcome {
  /** The steps as they were played. */
  readonly played: string[];
  /** The sequence reached a state with more than one right outcome, and ended there. */
  readonly isCutShort: boolean;
  /** What each broker showed after the last step. */
  readonly disagreement?: Brokers;
}

/**
 * Plays the steps on both brokers side by side, and goes on only once both show the same. Either may lag, as dead
 * letters and quorum queues do, so each is asked until it has caught up. Both lagging at once looks like agreement;
 * `pauseMs` after each step rules that out.
 */
export async function compare(brokers: Brokers, steps: readonly Step[], pauseMs: number): Promise<Outcome> {
  const prefix = `differential.${randomUUID().slice(0, 8)}.`;
  const clients = [new Client(brokers.rabbitmq), new Client(brokers.warren)] as const;
  const [reference] = clients;
  const comparable = new Comparable(reference);
  const played: string[] = [];
  const short = (text: string): string => text.replaceAll(prefix, "$");
  try {
    for (const template of steps) {
      const named: Step = JSON.parse(JSON.stringify(template).replaceAll("$", prefix));
      const line = await reference.line(named.channel);
      const step = comparable.fit(named, line);
      if (!step) continue;
      played.push(short(JSON.stringify(step)));
      await Promise.all(clients.map((client) => client.play(step)));
      if (!comparable.review()) return { played, isCutShort: true };
      const looksAtQueues = !QUIET.has(step.do) || !line.isOpen;
      if (looksAtQueues && pauseMs > 0) await sleep(pauseMs);
      const [rabbitmq, warren] = await converge(clients, looksAtQueues);
      if (REFERENCE_FAULT.test(rabbitmq)) return { played, isCutShort: true };
      if (rabbitmq !== warren) {
        return { played, isCutShort: false, disagreement: { rabbitmq: short(rabbitmq), warren: short(warren) } };
      }
      comparable.noteDeliveries();
    }
    return { played, isCutShort: false };
  } finally {
    await Promise.all(clients.map((client) => client.cleanUp()));
  }
}

async function converge(clients: readonly [Client, Client], looksAtQueues: boolean): Promise<[string, string]> {
  const deadline = performance.now() + AGREE_WITHIN_MS;
  for (let pauseMs = 1; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    const isLast = performance.now() > deadline;
    const isConfirmed = clients.every((client) => client.openLines.every((line) => !line.awaitsConfirms));
    const views = await Promise.all([clients[0].view(looksAtQueues), clients[1].view(looksAtQueues)]);
    if ((isConfirmed && views[0] === views[1]) || isLast) return views;
    await sleep(pauseMs);
  }
}
