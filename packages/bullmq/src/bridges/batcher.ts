import type { Broker } from "@warrenmq/core";
import { type Attempt, pause } from "../task.js";
import type { Bridge } from "./bridges.js";

const LARGEST_BATCH = 100;
const ROOM_CHECK_MS = 100;
const IDLE_MS = 60_000;

export interface BridgeContext {
  readonly broker: Broker;
  readonly bridge: Bridge;
  readonly attempt: Attempt;
  onMoved(count: number): void;
}

interface Destination<Item> {
  countWaiting(): Promise<number>;
  carry(batch: Item[]): Promise<void>;
}

/** Carries what the source hands over in order and in batches, as far as the destination has room. */
export class BridgeBatcher<Item> {
  /** How many items the source may have handed over at a time. */
  readonly capacity: number;
  private readonly items: Item[] = [];
  private idling: AbortController | undefined;

  constructor(private readonly context: BridgeContext) {
    this.capacity = Math.min(context.bridge.max_waiting ?? Number.POSITIVE_INFINITY, 2 * LARGEST_BATCH);
    context.attempt.signal.addEventListener("abort", () => this.idling?.abort());
  }

  add(item: Item): void {
    this.items.push(item);
    this.idling?.abort();
  }

  /** Runs until the attempt ends, and gives back the items that may not have arrived. */
  async run(destination: Destination<Item>): Promise<Item[]> {
    const { attempt, bridge } = this.context;
    try {
      while (!attempt.signal.aborted) {
        if (this.items.length === 0) {
          this.idling = new AbortController();
          await pause(IDLE_MS, this.idling.signal);
          continue;
        }
        const room = bridge.max_waiting ? bridge.max_waiting - (await destination.countWaiting()) : LARGEST_BATCH;
        if (room <= 0) {
          await pause(ROOM_CHECK_MS, attempt.signal);
          continue;
        }
        const batch = this.items.slice(0, Math.min(room, LARGEST_BATCH));
        await destination.carry(batch);
        this.items.splice(0, batch.length);
      }
    } catch (error) {
      attempt.fail(error);
    }
    return this.items;
  }
}
