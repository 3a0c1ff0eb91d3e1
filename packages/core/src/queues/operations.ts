import { setTimeout as sleep } from "node:timers/promises";
import { WarrenError } from "@warrenmq/base";

/** Describes a function's operations: for each name, the request's fields and the result. */
export type Operations = Record<string, { request: object; result: unknown }>;

export type RequestOf<Table extends Operations, Name extends keyof Table> = { op: Name } & Table[Name]["request"];
export type ResultOf<Table extends Operations, Name extends keyof Table> = Table[Name]["result"];
export type AnyRequest<Table extends Operations> = { [Name in keyof Table]: RequestOf<Table, Name> }[keyof Table];

export type NoQueue = { status: "no_queue" };
type Failed = { status: "failed"; error: string };

/** What any operation on a queue may answer; see lua/queue/operation.lua. */
export type Exception = NoQueue | { status: "repairing" } | Failed;

const REPAIR_PATIENCE_MS = 60_000;

export class OperationError extends WarrenError {
  constructor({ error }: Failed) {
    super(
      "outcome_unknown",
      `An operation on the queue failed inside Redis, and the queue is being repaired: ${error}`,
    );
  }
}

export function stillRepairing(): WarrenError {
  return new WarrenError("unavailable", "The queue is still being repaired. See: mqctl doctor");
}

/** Asks until the operation's queue is not being repaired, and throws if it failed. Each call takes the repair on. */
export async function perform<Reply>(
  ask: () => Promise<Reply>,
  resultIn: (reply: Reply) => unknown = (reply) => reply,
): Promise<Reply> {
  for (let deadline: number | undefined; ; await sleep(1)) {
    const reply = await ask();
    const exception = resultIn(reply) as Exception;
    if (exception.status === "failed") throw new OperationError(exception);
    if (exception.status !== "repairing") return reply;
    deadline ??= performance.now() + REPAIR_PATIENCE_MS;
    if (performance.now() > deadline) throw stillRepairing();
  }
}
