import type { Destination } from "../model/definitions.js";
import type { Offer } from "./offer.js";
import type { Publication } from "./publication.js";

/** Small enough that Redis stores one batch while this process prepares the next. */
const LARGEST_BATCH = 500;
const LARGEST_BATCH_BYTES = 2 * 1024 * 1024;
const MOST_GROUPED = 8 * LARGEST_BATCH;

/** The messages that wait for a lane, each with the queue that it is for. Every queue's messages stay in order. */
export class Backlog {
  /** Two lists of one length, from `head` on. */
  private publications: Publication[] = [];
  private queues: Destination[] = [];
  private head = 0;
  /** Those before this index are grouped by queue. Later ones may not join them, or a busy queue starves others. */
  private groupedUntil = 0;

  get first(): Publication | undefined {
    return this.publications[this.head];
  }

  add(publication: Publication, queue: Destination): void {
    this.publications.push(publication);
    this.queues.push(queue);
  }

  /** Moves the next batch into `offer`. */
  take(offer: Offer<Publication>): void {
    const { publications, queues, head } = this;
    if (head >= this.groupedUntil && publications.length - head > LARGEST_BATCH) this.group();
    const end = Math.min(publications.length, head + LARGEST_BATCH);
    for (; this.head < end && offer.bytes < LARGEST_BATCH_BYTES; this.head++) {
      offer.add(publications[this.head] as Publication, queues[this.head] as Destination);
    }
    if (this.head * 2 < publications.length) return;
    const groupedLeft = this.groupedUntil - this.head;
    this.reset(publications.slice(this.head), queues.slice(this.head));
    this.groupedUntil = groupedLeft;
  }

  /** For a batch that was taken and not stored. */
  putBack(offer: Offer<Publication>): void {
    const { publications, queues, head } = this;
    this.reset([], []);
    offer.forEach(undefined, (publication, _, queue) => this.add(publication, queue));
    this.reset(this.publications.concat(publications.slice(head)), this.queues.concat(queues.slice(head)));
  }

  /** Takes out the messages that `isOver` picks, and returns each once for every queue that it was for. */
  remove(isOver: (publication: Publication) => boolean): Publication[] {
    const { publications, queues, head } = this;
    const removed: Publication[] = [];
    this.reset([], []);
    for (let index = head; index < publications.length; index++) {
      const publication = publications[index] as Publication;
      if (isOver(publication)) removed.push(publication);
      else this.add(publication, queues[index] as Destination);
    }
    return removed;
  }

  /**
   * Groups the next few batches' messages by queue, since each queue in a call has its price and only a run for one
   * queue can be packed. It stops at one batch's bytes, so a large body for several queues is still sent once.
   */
  private group(): void {
    const { publications, queues, head } = this;
    const end = Math.min(publications.length, head + MOST_GROUPED);
    const indexesByQueue = new Map<string, number[]>();
    let index = head;
    for (let bytes = 0; index < end && bytes < LARGEST_BATCH_BYTES; index++) {
      const { id } = queues[index] as Destination;
      const indexes = indexesByQueue.get(id);
      if (indexes) indexes.push(index);
      else indexesByQueue.set(id, [index]);
      bytes += (publications[index] as Publication).size;
    }
    this.groupedUntil = index;
    if (indexesByQueue.size === 1 || index - head <= LARGEST_BATCH) return;
    const order = [...indexesByQueue.values()].flat();
    for (const list of [publications, queues] as unknown[][]) {
      for (const [offset, item] of order.map((from) => list[from]).entries()) list[head + offset] = item;
    }
  }

  private reset(publications: Publication[], queues: Destination[]): void {
    this.publications = publications;
    this.queues = queues;
    this.head = 0;
    this.groupedUntil = 0;
  }
}
