import { type Place, refOf } from "../queues/pack-members.js";

/** The most deliveries that a subscription may hold while it reads ahead. */
export const MOST_HELD_WITH_READ_AHEAD = 500;
/** A settled delivery's slot is the last to be used again, so it outlasts the call that tells Redis. */
const SLOTS = 1024;
/** The delivery's state, its place in its pack plus one, its entry's length, and its entry. */
const SLOT_BYTES = 48;
const HEADER_BYTES = 8;

const STARTED = 1;
const ACKED = 2;

const LOCK = 0;
const PULSE = 1;
// The lock holds the number of the current watch, or one of these.
const UNWATCHED = 0;
const WRITING = -1;
const READING = -2;
const RECALLED = -3;
const LONGEST_READ_MS = 1000;

abstract class SharedLog {
  protected readonly header: Int32Array;
  protected readonly slots: Buffer;

  constructor(readonly memory: SharedArrayBuffer) {
    this.header = new Int32Array(memory, 0, HEADER_BYTES / Int32Array.BYTES_PER_ELEMENT);
    this.slots = Buffer.from(memory, HEADER_BYTES);
  }
}

/**
 * Which deliveries a subscription has started and acked, in memory that the session's thread can read while the event
 * loop is blocked. One lock settles the race between them: a delivery is either logged as started before the thread
 * reads the log, or refused afterwards.
 */
export class ProgressLog extends SharedLog {
  /** A ring, oldest first. */
  private readonly freeSlots = Uint16Array.from({ length: SLOTS }, (_, slot) => slot);
  private taken = 0;
  private freed = 0;
  private watches = 0;
  private watch = UNWATCHED;

  constructor() {
    super(new SharedArrayBuffer(HEADER_BYTES + SLOTS * SLOT_BYTES));
  }

  get isRecalled(): boolean {
    return Atomics.load(this.header, LOCK) !== this.watch;
  }

  /** Returns the delivery's slot, or undefined if the thread may have handed the delivery back. */
  start({ entry, member }: Place): number | undefined {
    const { header, slots, watch } = this;
    if (Atomics.compareExchange(header, LOCK, watch, WRITING) !== watch) return undefined;
    const slot = this.freeSlots[this.taken++ % SLOTS] as number;
    let offset = slot * SLOT_BYTES;
    slots[offset++] = STARTED;
    slots[offset++] = member + 1;
    slots[offset++] = entry.length;
    for (let index = 0; index < entry.length; index++) slots[offset++] = entry.charCodeAt(index);
    Atomics.store(header, LOCK, watch);
    return slot;
  }

  /** A delivery that ended any other way stays logged as started, since only its subscription knows the verdict. */
  finish(slot: number, isAcked: boolean): void {
    if (isAcked) Atomics.store(this.slots, slot * SLOT_BYTES, ACKED);
    this.freeSlots[this.freed++ % SLOTS] = slot;
  }

  /** Shows that the event loop is turning. */
  pulse(): void {
    Atomics.add(this.header, PULSE, 1);
  }

  /** Returns the number to give to the thread. */
  beginWatch(): number {
    this.watch = ++this.watches;
    Atomics.store(this.header, LOCK, this.watch);
    return this.watch;
  }

  /** False if the thread came first. */
  endWatch(): boolean {
    if (Atomics.compareExchange(this.header, LOCK, this.watch, UNWATCHED) !== this.watch) return false;
    this.watch = UNWATCHED;
    return true;
  }

  /** Allows starts again, once the subscription has learned from Redis what it still holds. */
  endRecall(): void {
    Atomics.wait(this.header, LOCK, READING, LONGEST_READ_MS);
    this.watch = UNWATCHED;
    Atomics.store(this.header, LOCK, UNWATCHED);
  }
}

export interface Progress {
  readonly started: Set<string>;
  readonly acked: Map<string, Place>;
}

/** The thread's side of a `ProgressLog`, for one watch. */
export class ProgressReader extends SharedLog {
  constructor(
    memory: SharedArrayBuffer,
    private readonly watch: number,
  ) {
    super(memory);
  }

  get isWatched(): boolean {
    const lock = Atomics.load(this.header, LOCK);
    return lock === this.watch || lock === WRITING;
  }

  get pulses(): number {
    return Atomics.load(this.header, PULSE);
  }

  /** Forbids further starts, and returns the refs so far. Undefined if the log is in use or the watch is over. */
  recall(): Progress | undefined {
    const { header, slots, watch } = this;
    if (Atomics.compareExchange(header, LOCK, watch, READING) !== watch) return undefined;
    const progress: Progress = { started: new Set(), acked: new Map() };
    for (let offset = 0; offset < slots.length; offset += SLOT_BYTES) {
      const state = Atomics.load(slots, offset);
      if (state === 0) continue;
      const entry = slots.toString("latin1", offset + 3, offset + 3 + slots.readUInt8(offset + 2));
      const place = { entry, member: slots.readUInt8(offset + 1) - 1 };
      if (state === ACKED) progress.acked.set(refOf(place), place);
      else progress.started.add(refOf(place));
    }
    Atomics.compareExchange(header, LOCK, READING, RECALLED);
    Atomics.notify(header, LOCK);
    return progress;
  }
}
