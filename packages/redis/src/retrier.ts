import { WarrenError } from "@warrenmq/base";
import type { Backoff } from "./backoff.js";
import { type Durability, waitsForReplicas } from "./durability.js";
import type { Link } from "./link.js";
import { describeFullMemory } from "./memory.js";
import type { Primary } from "./primary.js";
import { isPassing, LinkError, replyCode } from "./replies.js";
import type { SlotMap } from "./slot-map.js";

const DEFAULT_TIMEOUT_MS = 60_000;

export interface RunOptions {
  /** Refuse an unsafe Redis beforehand, and wait for the replicas afterwards. */
  durable?: boolean;
  /** With `durable`: wait for the replicas, but accept an unsafe Redis. */
  unchecked?: boolean;
  /** Default 60 s; may be Infinity. Kept to within one watchdog tick. */
  timeoutMs?: number;
  /** Called after each failure that will be retried. */
  onRetry?: () => void;
}

interface Call {
  readonly deadline: number;
  readonly reject: (error: unknown) => void;
  isOver: boolean;
  stage: "preparing" | "attempting" | "replicating";
  /** An earlier attempt got no answer, or was not replicated. */
  mayHaveRun: boolean;
  primary: Primary | undefined;
  lastFailure: Error | undefined;
}

/** Repeats attempts until one succeeds or the deadline passes. The watchdog keeps deadlines, so calls need no timer. */
export class Retrier {
  private readonly calls = new Set<Call>();
  private isClosed = false;

  constructor(
    private readonly slotMap: SlotMap,
    private readonly backoff: Backoff,
    private readonly durability: () => Durability,
  ) {}

  run<T>(key: string, options: RunOptions, attempt: (link: Link) => Promise<T>): Promise<T> {
    if (this.isClosed) return Promise.reject(closed());
    return new Promise((resolve, reject) => {
      const call: Call = {
        deadline: performance.now() + (options.timeoutMs ?? DEFAULT_TIMEOUT_MS),
        reject,
        isOver: false,
        stage: "preparing",
        mayHaveRun: false,
        primary: undefined,
        lastFailure: undefined,
      };
      this.calls.add(call);
      this.pursue(call, key, options, attempt, resolve).catch((error: unknown) => this.fail(call, error));
    });
  }

  tick(): void {
    const now = performance.now();
    for (const call of this.calls) {
      if (now >= call.deadline) this.fail(call, overdue(call));
    }
  }

  close(): void {
    this.isClosed = true;
    for (const call of this.calls) this.fail(call, closed());
  }

  private async pursue<T>(
    call: Call,
    key: string,
    options: RunOptions,
    attempt: (link: Link) => Promise<T>,
    resolve: (result: T) => void,
  ): Promise<void> {
    for (let failures = 1; !call.isOver; failures++) {
      try {
        const primary = this.slotMap.requirePrimaryOf(key);
        call.primary = primary;
        const reconnector = options.durable ? primary.durable : primary.plain;
        const link = reconnector.current ?? (await primary.open(reconnector));
        const isReplicated = options.durable && waitsForReplicas(this.durability());
        if (isReplicated) {
          if (!primary.settings.isFresh()) await primary.settings.renew();
          // Asked now, the answer is there by the time the attempt returns.
          primary.info.isFresh();
          if (!options.unchecked) primary.assertSafe();
        }
        if (call.isOver) return;
        if (link.connection.failure) throw link.connection.failure;

        call.stage = "attempting";
        if (isReplicated) primary.replication.anticipate(link);
        const result = await attempt(link);
        call.stage = "replicating";
        const replicating = isReplicated ? primary.replication.wait(link, call) : undefined;
        if (replicating !== undefined) await replicating;
        this.calls.delete(call);
        resolve(result);
        return;
      } catch (error) {
        if (call.isOver) return;
        this.noteFailure(call, error);
      }
      options.onRetry?.();
      this.slotMap.refresh();
      await this.backoff.after(failures);
      if (performance.now() >= call.deadline) throw overdue(call);
    }
  }

  /** Throws unless the call is worth repeating. */
  private noteFailure(call: Call, error: unknown): void {
    const { primary, stage } = call;
    const code = replyCode(error);
    if (code === "OOM" && primary) {
      primary.markFull();
      throw new WarrenError("blocked", describeFullMemory(primary.address));
    }
    if (!isPassing(error)) throw error;
    if (code === "READONLY") primary?.dropLinks("is no longer a primary");
    call.mayHaveRun ||= stage === "replicating" || (stage === "attempting" && error instanceof LinkError);
    call.stage = "preparing";
    call.lastFailure = error;
  }

  private fail(call: Call, error: unknown): void {
    call.isOver = true;
    this.calls.delete(call);
    call.reject(error);
  }
}

function overdue({ stage, mayHaveRun, primary, lastFailure }: Call): WarrenError {
  const node = `Redis at ${primary?.address}`;
  let reason = `${node} did not answer in time`;
  if (stage === "replicating") reason = `The replicas of ${node} did not acknowledge in time`;
  else if (lastFailure instanceof LinkError) reason = lastFailure.message;
  else if (lastFailure) reason = `${node} kept answering: ${lastFailure.message}`;
  return mayHaveRun || stage !== "preparing"
    ? new WarrenError("outcome_unknown", `${reason}. The change may or may not have been made.`)
    : new WarrenError("unavailable", reason);
}

function closed(): WarrenError {
  return new WarrenError("closed", "The connection to Redis was closed");
}
