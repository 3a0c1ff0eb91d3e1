interface Waiter<Item, Result> {
  readonly item: Item;
  readonly resolve: (result: Result) => void;
  readonly reject: (error: unknown) => void;
}

/** Runs one batch at a time. What gathers while a batch is in flight forms the next, so no timer is needed. */
export class Batcher<Item, Result> {
  private readonly waiting: Waiter<Item, Result>[] = [];
  private isRunning = false;

  /** `run` gets the oldest items, and answers for as many of them, from the first on, as it chooses to take. */
  constructor(
    private readonly largestBatch: number,
    private readonly run: (items: Item[]) => Promise<readonly Result[]>,
  ) {}

  add(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ item, resolve, reject });
      if (!this.isRunning) this.schedule();
    });
  }

  private schedule(): void {
    this.isRunning = true;
    // Lets everything that this turn of the event loop produces join the batch.
    setImmediate(() => void this.runBatch());
  }

  private async runBatch(): Promise<void> {
    const items = this.waiting.slice(0, this.largestBatch).map(({ item }) => item);
    try {
      const results = await this.run(items);
      for (const [index, waiter] of this.waiting.splice(0, results.length).entries()) {
        waiter.resolve(results[index] as Result);
      }
    } catch (error) {
      // Those behind would each wait out the same fault, one batch after another.
      for (const waiter of this.waiting.splice(0)) waiter.reject(error);
    }
    this.isRunning = false;
    if (this.waiting.length > 0) this.schedule();
  }
}
