import type { Verdict } from "@warrenmq/core";
import { AmqpError } from "@warrenmq/wire";
import type { Delivery } from "@warrenmq/worker-sdk/subscription";

/** Whatever took a delivery from its queue: a consumer, or basic.get. */
export interface Holder {
  /** Without a verdict, acks. */
  settle(delivery: Delivery, verdict: Verdict | undefined): void;
}

export interface Outstanding {
  readonly tag: number;
  readonly holder: Holder;
  readonly delivery: Delivery;
}

/** Issues a channel's delivery tags, and remembers the deliveries that the client has yet to settle. */
export class Unacked {
  private readonly byTag = new Map<number, Outstanding>();
  private lastTag: number = 0;
  /** No lower tag is outstanding. Starting from here keeps a multiple ack's cost in step with what it covers. */
  private floor: number = 1;

  get size(): number {
    return this.byTag.size;
  }

  /** A tag for a delivery that needs no ack. */
  nextTag(): number {
    return ++this.lastTag;
  }

  add(holder: Holder, delivery: Delivery): number {
    const tag = ++this.lastTag;
    if (this.byTag.size === 0) this.floor = tag;
    this.byTag.set(tag, { tag, holder, delivery });
    return tag;
  }

  take(tag: number): Outstanding {
    const outstanding = this.byTag.get(tag);
    if (!outstanding) throw unknownTag(tag);
    this.byTag.delete(tag);
    return outstanding;
  }

  /** Everything up to and including `tag`, oldest first. Tag 0 means all. */
  takeThrough(tag: number): Outstanding[] {
    if (tag !== 0 && !this.byTag.has(tag)) throw unknownTag(tag);
    const taken: Outstanding[] = [];
    for (const last = tag || this.lastTag; this.floor <= last && this.byTag.size > 0; this.floor++) {
      if (this.byTag.has(this.floor)) taken.push(this.take(this.floor));
    }
    return taken;
  }

  putBack(outstanding: Outstanding): void {
    this.byTag.set(outstanding.tag, outstanding);
    this.floor = Math.min(this.floor, outstanding.tag);
  }
}

function unknownTag(tag: number): AmqpError {
  return new AmqpError("PRECONDITION_FAILED", `unknown delivery tag ${tag}`);
}
