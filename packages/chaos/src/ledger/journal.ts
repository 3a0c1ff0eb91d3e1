import { openSync, writeSync } from "node:fs";

/** Milliseconds on the machine's monotonic clock, which all processes share. */
export function now(): number {
  return Number(process.hrtime.bigint() / 1000n) / 1000;
}

export const OUTCOMES = ["confirmed", "refused", "unknown"] as const;
const VERDICTS = ["acked", "failed", "rejected", "garbled"] as const;
/** The operator's. A "removed" entry has the command's count in place of a sequence number. */
export const COMMANDS = ["cancelled", "purging", "removed"] as const;
/** "began" is a handler's start. */
const EVENTS = ["sent", ...OUTCOMES, ...VERDICTS, "began", ...COMMANDS] as const;
export type JournalEvent = (typeof EVENTS)[number];

export interface MessageId {
  readonly flow: number;
  readonly publisher: number;
  /** Counts from 0 for each publisher and flow. */
  readonly sequence: number;
}

export interface Entry extends MessageId {
  readonly event: JournalEvent;
  readonly at: number;
  /** For a delivery, an index into the flow's stops; for a command, into all of its queues. */
  readonly stop: number;
  readonly redelivered: boolean;
}

export function isDelivery({ event }: Entry): boolean {
  return VERDICTS.some((verdict) => verdict === event);
}

const ENTRY_BYTES = 20;
const BUFFERED_ENTRIES = 4096;

/** One actor's record. What is flushed survives kill -9, so an actor flushes before it publishes or settles. */
export class Journal {
  private readonly file: number;
  private readonly buffer = Buffer.alloc(ENTRY_BYTES * BUFFERED_ENTRIES);
  private end = 0;
  private flushing: Promise<void> | undefined;

  constructor(path: string) {
    this.file = openSync(path, "a");
  }

  add(event: JournalEvent, id: MessageId, stop = 0, redelivered = false): void {
    const { buffer, end } = this;
    buffer[end] = id.flow;
    buffer[end + 1] = EVENTS.indexOf(event);
    buffer[end + 2] = stop;
    buffer[end + 3] = Number(redelivered);
    buffer.writeUInt32LE(id.publisher, end + 4);
    buffer.writeUInt32LE(id.sequence, end + 8);
    buffer.writeDoubleLE(now(), end + 12);
    this.end += ENTRY_BYTES;
    if (this.end === buffer.length) this.flush();
  }

  flush(): void {
    if (this.end > 0) writeSync(this.file, this.buffer, 0, this.end);
    this.end = 0;
  }

  /** One flush for all that is added in this turn of the event loop. */
  flushed(): Promise<void> {
    this.flushing ??= new Promise((resolve) => {
      setImmediate(() => {
        this.flushing = undefined;
        this.flush();
        resolve();
      });
    });
    return this.flushing;
  }
}

export function* readEntries(journal: Buffer, flow: number): Generator<Entry> {
  for (let at = 0; at + ENTRY_BYTES <= journal.length; at += ENTRY_BYTES) {
    if (journal[at] !== flow) continue;
    yield {
      flow,
      event: EVENTS[journal[at + 1] as number] as JournalEvent,
      stop: journal[at + 2] as number,
      redelivered: journal[at + 3] === 1,
      publisher: journal.readUInt32LE(at + 4),
      sequence: journal.readUInt32LE(at + 8),
      at: journal.readDoubleLE(at + 12),
    };
  }
}
