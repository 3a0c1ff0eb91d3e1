import type { Destination } from "../model/definitions.js";
import type { Publication } from "./publication.js";
import { LARGEST_BATCH, LARGEST_BATCH_BYTES, type PublishBatch, type Target } from "./publish-batch.js";

const MOST_OVERTAKING = 100;
const MOST_GROUPED = 8 * LARGEST_BATCH;

/** The messages that wait for a writer, each with the queue that it is for. Every queue's messages stay in order. */
export class Backlog {
  /** Two lists of one length, from `head` on. */
  private publications: Publication[] = [];
  private queues: Destination[] = [];
  private head = 0;
  /** Those before this index are grouped by queue. Later ones may not join them, or a busy queue starves others. */
  private groupedUntil = 0;
  /** While a message for very many queues waits: the queues that may have one in those lists. Others' go ahead. */
  private behindWide: Set<string> | undefined;
  private overtaking: [Publication, Destination][] = [];

  get first(): Publication | undefined {
    return this.publications[this.head] ?? this.overtaking[0]?.[0];
  }

  add(publication: Publication, queue: Destination): void {
    if (publication.isWide) {
      this.behindWide ??= new Set(this.queues.slice(this.head).map(({ id }) => id));
    } else if (this.behindWide?.has(queue.id) === false && this.overtaking.length < MOST_OVERTAKING) {
      this.overtaking.push([publication, queue]);
      return;
    }
    this.behindWide?.add(queue.id);
    this.append(publication, queue);
  }

  private append(publication: Publication, queue: Destination): void {
    this.publications.push(publication);
    this.queues.push(queue);
  }

  /** Moves the next batch into `batch`. */
  take(batch: PublishBatch<Publication>): void {
    const { publications, queues, head } = this;
    if (this.overtaking.length > 0) for (const entry of this.overtaking.splice(0)) batch.add(...entry);
    if (head >= this.groupedUntil && publications.length - head > LARGEST_BATCH) this.group();
    for (; this.head < publications.length && !batch.isFull; this.head++) {
      batch.add(publications[this.head] as Publication, queues[this.head] as Destination);
    }
    if (this.head === publications.length) this.behindWide = undefined;
    if (this.head * 2 < publications.length) return;
    const groupedLeft = this.groupedUntil - this.head;
    this.reset(publications.slice(this.head), queues.slice(this.head));
    this.groupedUntil = groupedLeft;
  }

  /** For messages that were taken and not stored. */
  putBack(targets: Iterable<Target<Publication>>): void {
    const { publications, queues, head } = this;
    this.reset([], []);
    for (const { queue, messages } of targets) for (const publication of messages) this.append(publication, queue);
    for (const entry of this.overtaking.splice(0)) this.append(...entry);
    this.behindWide = undefined;
    this.reset(this.publications.concat(publications.slice(head)), this.queues.concat(queues.slice(head)));
  }

  /** Takes out the messages that `isOver` picks, and returns each once for every queue that it was for. */
  remove(isOver: (publication: Publication) => boolean): Publication[] {
    if (this.overtaking.length > 0) this.putBack([]);
    const { publications, queues, head } = this;
    const removed: Publication[] = [];
    this.reset([], []);
    for (let index = head; index < publications.length; index++) {
      const publication = publications[index] as Publication;
      if (isOver(publication)) removed.push(publication);
      else this.append(publication, queues[index] as Destination);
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
