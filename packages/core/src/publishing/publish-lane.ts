import { setTimeout as sleep } from "node:timers/promises";
import type { CatalogGuard } from "../catalog/catalog.js";
import { asWarrenError, hasCode, WarrenError } from "../errors.js";
import { publishScript } from "../generated/scripts.js";
import type { PartitionKeys } from "../keys.js";
import type { Destination } from "../model/definitions.js";
import type { CallOptions, Lane } from "../queues/caller.js";
import type { Inbox } from "../queues/inbox.js";
import type { Link, Store } from "../redis/store.js";
import { type EncodedOffer, Offer, type OfferResult, type Placement } from "./offer.js";
import type { Publication, PublishOutcome } from "./publication.js";

/** Small enough that Redis stores one batch while this process prepares the next. */
const LARGEST_BATCH = 500;
const LARGEST_BATCH_BYTES = 2 * 1024 * 1024;
/** A staged body is adopted by the script right behind it. It expires in case that never runs. */
const STAGED_BODY_LIFE_MS = 30_000;
const ROOM_CHECK_MS = 100;
const SHORTEST_CALL_MS = 1000;

const OUTCOMES: Record<Placement, PublishOutcome> = { stored: "stored", refused: "rejected", gone: "unroutable" };

/** Stores messages in one partition, in order, with one batch in flight. */
export class PublishLane {
  /** Two lists of one length, from `head` on: each message and the queue that it is for. */
  private publications: Publication[] = [];
  private queues: Destination[] = [];
  private head = 0;
  private isRunning = false;

  constructor(
    private readonly store: Store,
    private readonly keys: PartitionKeys,
    private readonly inbox: Inbox,
    private readonly lane: Pick<Lane, "next">,
  ) {}

  add(publication: Publication, queue: Destination): void {
    publication.expectOneMore();
    this.publications.push(publication);
    this.queues.push(queue);
    if (this.isRunning) return;
    this.isRunning = true;
    // Messages are routed in a synchronous loop, which this lets finish.
    queueMicrotask(() => void this.run());
  }

  /**
   * Stores messages that were routed by definitions not known to be current, in a call that checks them too.
   * Resolves to false, having done nothing, if they are not or if the lane cannot send at once.
   */
  async storeGuarded(offer: Offer<Publication>, guard: CatalogGuard, deadline: number): Promise<boolean> {
    if (this.isRunning || this.store.hasRoom(this.keys.gate, offer.bytes) !== true) return false;
    this.isRunning = true;
    const result = await this.send(offer.encode(), deadline, guard).catch(asWarrenError);
    void this.run();
    if (!result || "outdated" in result) return false;
    const hasFailed = result instanceof WarrenError;
    offer.forEach(undefined, (publication) => publication.expectOneMore());
    offer.forEach(hasFailed ? undefined : result, (publication, placement) =>
      publication.report(hasFailed ? result : OUTCOMES[placement]),
    );
    return true;
  }

  private async run(): Promise<void> {
    let announce: (() => void) | undefined;
    while (this.head < this.publications.length) {
      const { deadline } = this.publications[this.head] as Publication;
      const storing = this.storeBatch(this.takeBatch(), deadline);
      // The next batch is on its way before the last one's callbacks run.
      announce?.();
      announce = await storing;
    }
    this.isRunning = false;
    announce?.();
  }

  private takeBatch(): Offer<Publication> {
    const offer = new Offer<Publication>(this.keys);
    const end = Math.min(this.publications.length, this.head + LARGEST_BATCH);
    for (; this.head < end && offer.bytes < LARGEST_BATCH_BYTES; this.head++) {
      offer.add(this.publications[this.head] as Publication, this.queues[this.head] as Destination);
    }
    if (this.head * 2 >= this.publications.length) {
      this.publications = this.publications.slice(this.head);
      this.queues = this.queues.slice(this.head);
      this.head = 0;
    }
    return offer;
  }

  /** Returns what tells the publishers. */
  private async storeBatch(offer: Offer<Publication>, deadline: number): Promise<(() => void) | undefined> {
    try {
      const hasRoom = this.store.hasRoom(this.keys.gate, offer.bytes);
      const result = (hasRoom === true || (await hasRoom)) && (await this.send(offer.encode(), deadline));
      if (result && !result.missingBody) {
        return () => offer.forEach(result, (publication, placement) => publication.report(OUTCOMES[placement]));
      }
      this.putBack(offer);
      if (!result) await this.waitForRoom();
      return undefined;
    } catch (cause) {
      const error = asWarrenError(cause);
      offer.forEach(undefined, (publication) => publication.report(error));
      const unsent = new WarrenError("unavailable", "Redis could not be reached before the publish deadline", {
        cause,
      });
      const isClosed = hasCode(cause, "closed");
      this.giveUp(isClosed ? error : unsent, (publication) => isClosed || publication.deadline <= performance.now());
      return undefined;
    }
  }

  /** Undefined if Redis is full and has stored none of the batch. */
  private async send(offer: EncodedOffer, deadline: number, guard?: CatalogGuard): Promise<OfferResult | undefined> {
    let wasRetried = false;
    const options: CallOptions = {
      durable: true,
      ticket: this.lane.next(),
      envelopes: offer.envelopes,
      sendFirst: offer.bodies.length > 0 ? (link) => this.stage(link, offer) : undefined,
      onRetry: () => {
        wasRetried = true;
      },
    };
    for (;;) {
      const timeoutMs = Math.max(deadline - performance.now(), SHORTEST_CALL_MS);
      try {
        return await this.inbox.call<OfferResult>(
          publishScript,
          { ...offer.request, guard },
          { ...options, timeoutMs },
        );
      } catch (error) {
        if (!hasCode(error, "blocked")) throw error;
        if (!wasRetried) return undefined;
        // An earlier attempt may have run, so only this very batch can be sent again.
        if (performance.now() >= deadline) throw new WarrenError("outcome_unknown", error.message, { cause: error });
        await sleep(ROOM_CHECK_MS);
      }
    }
  }

  /** Redis reads one large value in each turn of its loop, so outside a transaction each would get its own fsync. */
  private stage(link: Link, { request, bodies }: EncodedOffer): Promise<unknown> {
    return Promise.all([
      link.command("MULTI", []),
      ...request.bodies.map(({ key }, index) =>
        link.command("SET", [key, bodies[index] as Buffer, "PX", STAGED_BODY_LIFE_MS]),
      ),
      link.command("EXEC", []),
    ]);
  }

  /** Order counts only within a queue, and that is kept. */
  private putBack(offer: Offer<Publication>): void {
    const publications: Publication[] = [];
    const queues: Destination[] = [];
    offer.forEach(undefined, (publication, _, queue) => {
      publications.push(publication);
      queues.push(queue);
    });
    this.publications = publications.concat(this.publications.slice(this.head));
    this.queues = queues.concat(this.queues.slice(this.head));
    this.head = 0;
  }

  private async waitForRoom(): Promise<void> {
    do {
      await sleep(ROOM_CHECK_MS);
      const now = performance.now();
      const reason = this.store.alarms().find(({ type }) => type === "memory")?.message ?? "Redis is full";
      this.giveUp(new WarrenError("blocked", reason), (publication) => {
        const { origin } = publication;
        if (origin.waitsForRoom) publication.deadline = now + origin.timeoutMs;
        return origin.isAborted || publication.deadline <= now;
      });
    } while (this.publications.length > 0 && !(await this.store.hasRoom(this.keys.gate, 0)));
  }

  private giveUp(error: WarrenError, isOver: (publication: Publication) => boolean): void {
    const { publications, queues, head } = this;
    this.publications = [];
    this.queues = [];
    this.head = 0;
    for (let index = head; index < publications.length; index++) {
      const publication = publications[index] as Publication;
      if (isOver(publication)) {
        publication.report(error);
      } else {
        this.publications.push(publication);
        this.queues.push(queues[index] as Destination);
      }
    }
  }
}
