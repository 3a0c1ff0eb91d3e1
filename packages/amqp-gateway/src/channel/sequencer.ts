import { REQUEST_OVERHEAD_BYTES, type RequestMemory } from "../connection/request-memory.js";

/** Runs a channel's commands in order. One that returns no promise, as most do, costs no queueing. */
export class Sequencer<Command> {
  private waiting: (readonly [Command, cost: number] | undefined)[] = [];
  private head: number = 0;
  private isBusy: boolean = false;

  constructor(
    private readonly requestMemory: RequestMemory,
    /** Must neither throw nor reject. */
    private readonly execute: (command: Command) => Promise<void> | undefined,
  ) {}

  /** `bytes` is the memory that the command holds. */
  submit(command: Command, bytes: number = 0): void {
    if (this.isBusy) {
      const cost = bytes + REQUEST_OVERHEAD_BYTES;
      this.waiting.push([command, cost]);
      this.requestMemory.addPending(cost);
      return;
    }
    this.isBusy = true;
    const work = this.execute(command);
    if (work || this.waiting.length > 0) void this.workOff(work);
    else this.isBusy = false;
  }

  private async workOff(first: Promise<void> | undefined): Promise<void> {
    await first;
    for (let next = this.take(); next; next = this.take()) {
      const work = this.execute(next[0]);
      if (work !== undefined) await work;
      this.requestMemory.removePending(next[1]);
    }
    this.isBusy = false;
  }

  private take(): readonly [Command, number] | undefined {
    const next = this.waiting[this.head];
    this.waiting[this.head++] = undefined;
    if (this.head * 2 >= this.waiting.length) {
      this.waiting = this.waiting.slice(this.head);
      this.head = 0;
    }
    return next;
  }
}
