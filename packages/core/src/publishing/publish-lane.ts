import { setTimeout as sleep } from "node:timers/promises";
import { asWarrenError, hasCode, WarrenError } from "@warrenmq/base";
import type { Link, RedisClient } from "@warrenmq/redis";
import type { CatalogGuard } from "../catalog/catalog.js";
import { publishScript } from "../generated/scripts.js";
import type { PartitionKeys } from "../keys.js";
import type { Destination } from "../model/definitions.js";
import type { CallOptions, Lane } from "../queues/caller.js";
import type { Inbox } from "../queues/inbox.js";
import { Backlog } from "./backlog.js";
import { type EncodedOffer, Offer, type OfferResult, type Placement } from "./offer.js";
import type { Publication, PublishOutcome } from "./publication.js";

/** A staged body is adopted by the script right behind it. It expires in case that never runs. */
const STAGED_BODY_LIFE_MS = 30_000;
const ROOM_CHECK_MS = 100;
const SHORTEST_CALL_MS = 1000;

const OUTCOMES: Record<Placement, PublishOutcome> = { stored: "stored", refused: "rejected", gone: "unroutable" };

/** Stores messages in one partition, in order, with one batch in flight. */
export class PublishLane {
  private readonly backlog = new Backlog();
  private isRunning = false;

  constructor(
    private readonly redis: RedisClient,
    private readonly keys: PartitionKeys,
    private readonly inbox: Inbox,
    private readonly lane: Pick<Lane, "next">,
  ) {}

  add(publication: Publication, queue: Destination): void {
    publication.expectOneMore();
    this.backlog.add(publication, queue);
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
    if (this.isRunning || this.redis.hasRoom(this.keys.gate, offer.bytes) !== true) return false;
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
    for (let { first } = this.backlog; first; first = this.backlog.first) {
      const offer = new Offer<Publication>(this.keys);
      this.backlog.take(offer);
      const storing = this.storeBatch(offer, first.deadline);
      // Behind the microtask that writes to the socket, so that Redis has this batch during the last one's callbacks.
      if (announce) queueMicrotask(announce);
      announce = await storing;
    }
    this.isRunning = false;
    announce?.();
  }

  /** Returns what tells the publishers. */
  private async storeBatch(offer: Offer<Publication>, deadline: number): Promise<(() => void) | undefined> {
    try {
      const hasRoom = this.redis.hasRoom(this.keys.gate, offer.bytes);
      const result = (hasRoom === true || (await hasRoom)) && (await this.send(offer.encode(), deadline));
      if (result && !result.missingBody) {
        return () => offer.forEach(result, (publication, placement) => publication.report(OUTCOMES[placement]));
      }
      this.backlog.putBack(offer);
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

  private async waitForRoom(): Promise<void> {
    do {
      await sleep(ROOM_CHECK_MS);
      const now = performance.now();
      const reason =
        this.redis.alarms().find(({ type }) => type === "memory" || type === "disk")?.message ?? "Redis is full";
      this.giveUp(new WarrenError("blocked", reason), (publication) => {
        const { origin } = publication;
        if (origin.waitsForRoom) publication.deadline = now + origin.timeoutMs;
        return origin.isAborted || publication.deadline <= now;
      });
    } while (this.backlog.first && !(await this.redis.hasRoom(this.keys.gate, 0)));
  }

  private giveUp(error: WarrenError, isOver: (publication: Publication) => boolean): void {
    for (const publication of this.backlog.remove(isOver)) publication.report(error);
  }
}
