import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "@warrenmq/base";
import type { TransferResult, Vhost } from "@warrenmq/core";
import { DELAY_MS, flowNumber, OPERATED } from "../flows.js";
import { decodeBody } from "../ledger/body.js";
import { withBroker } from "../queues.js";
import type { Stage } from "./stage.js";

type Contents = Vhost["contents"];
type TransferOptions = NonNullable<Parameters<Contents["replay"]>[1]>;

const PAUSE_MS = 250;
const MAX_ERRORS = 5;
const PURGE_PAUSE_MS = 700;

/** Moves, replays, purges and cancels all along, by the calls that mqctl makes. */
export function operate(stage: Stage): Promise<void> {
  const { journal, progress } = stage;
  return withBroker(stage.assignment.redisUrl, async (broker) => {
    const { contents } = await broker.vhosts.open("/");
    const repeat = async (pauseMs: number, command: () => Promise<unknown>): Promise<void> => {
      for (; !stage.isStopping; await sleep(pauseMs)) {
        await command().catch((error: Error) => {
          // A full Redis may stop a command, which must then have done no more than it has counted.
          if (hasCode(error, "blocked") || progress.errors.length >= MAX_ERRORS) return;
          if (!progress.errors.includes(error.message)) progress.errors.push(error.message);
        });
        journal.flush();
      }
    };
    await Promise.all([
      repeat(PAUSE_MS, () => move(stage, contents)),
      repeat(PAUSE_MS, () => tally(stage, "replayed", 0, (options) => contents.replay(OPERATED.replayFrom, options))),
      repeat(PURGE_PAUSE_MS, () => purge(stage, contents)),
      repeat(PAUSE_MS, () => cancel(stage, contents)),
    ]);
  });
}

/** Records the counts of a move or replay as they come, since a command that ends in an error has them too. */
async function tally(
  { journal, assignment }: Stage,
  flow: string,
  queue: number,
  command: (options: TransferOptions) => Promise<TransferResult>,
): Promise<TransferResult> {
  let recorded = 0;
  const onProgress = (count: number): void => {
    journal.add("removed", { flow: flowNumber(flow), publisher: assignment.id, sequence: count - recorded }, queue);
    recorded = count;
  };
  const result = await command({ onProgress });
  onProgress(result.moved);
  return result;
}

/** The first move stops at the narrow queue's limit, and the second makes room for more. */
async function move(stage: Stage, contents: Contents): Promise<void> {
  const { moveFrom, moveThrough, moveTo } = OPERATED;
  for (let isMoreLeft = true; isMoreLeft && !stage.isStopping; ) {
    const { full } = await tally(stage, "moved", 0, (options) => contents.move(moveFrom, moveThrough, options));
    await tally(stage, "moved", 1, (options) => contents.move(moveThrough, moveTo, options));
    isMoreLeft = full.length > 0;
  }
}

async function purge({ journal, assignment }: Stage, contents: Contents): Promise<void> {
  const id = { flow: flowNumber("purged"), publisher: assignment.id, sequence: 0 };
  journal.add("purging", id);
  journal.add("removed", { ...id, sequence: await contents.purge(OPERATED.purged) });
}

/** Often too late, and then again. */
async function cancel({ journal, random }: Stage, contents: Contents): Promise<void> {
  const flow = flowNumber("cancelled");
  const listed = [];
  for await (const { message } of contents.peek(OPERATED.cancelled, { limit: 3, delayed: true })) listed.push(message);
  await sleep(random.between(0, DELAY_MS));
  for (const { ref, body } of [...listed, ...listed]) {
    try {
      await contents.remove(OPERATED.cancelled, ref);
      journal.add("cancelled", decodeBody(flow, body) ?? { flow, publisher: 0, sequence: 0 });
    } catch (error) {
      if (!hasCode(error, "not_found") && !hasCode(error, "precondition_failed")) throw error;
    }
  }
}
