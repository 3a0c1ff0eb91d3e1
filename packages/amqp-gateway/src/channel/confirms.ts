import type { Method } from "@warrenmq/wire";

/**
 * Numbers a confirm-mode channel's publishes and reports their outcomes. The acks of one turn of the event loop
 * become one frame as far as no earlier publish is still open; a slow queue never delays another's confirms.
 */
export class Confirms {
  private issued: number = 0;
  /** Every publish up to this number has its outcome. */
  private decidedThrough: number = 0;
  private readonly decidedAhead = new Set<number>();
  private unsent: number[] = [];

  constructor(private readonly send: (method: Method<"basic.ack" | "basic.nack">) => void) {}

  get unconfirmed(): number {
    return this.issued - this.decidedThrough - this.decidedAhead.size;
  }

  next(): number {
    return ++this.issued;
  }

  ack(sequence: number): void {
    this.decide(sequence);
    if (this.unsent.push(sequence) === 1) queueMicrotask(() => this.flush());
  }

  nack(sequence: number): void {
    this.decide(sequence);
    this.send({ name: "basic.nack", deliveryTag: sequence, multiple: false, requeue: false });
  }

  flush(): void {
    let highest = 0;
    let covered = 0;
    for (const sequence of this.unsent) {
      if (sequence > this.decidedThrough) this.send({ name: "basic.ack", deliveryTag: sequence, multiple: false });
      else {
        covered++;
        highest = Math.max(highest, sequence);
      }
    }
    this.unsent = [];
    if (covered > 0) this.send({ name: "basic.ack", deliveryTag: highest, multiple: covered > 1 });
  }

  private decide(sequence: number): void {
    if (sequence !== this.decidedThrough + 1) {
      this.decidedAhead.add(sequence);
      return;
    }
    do this.decidedThrough++;
    while (this.decidedAhead.size > 0 && this.decidedAhead.delete(this.decidedThrough + 1));
  }
}
