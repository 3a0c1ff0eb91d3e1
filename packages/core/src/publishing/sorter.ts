import { asWarrenError, describeResource, WarrenError } from "../errors.js";
import type { Partition } from "../queues/partition.js";
import type { Partitions } from "../queues/partitions.js";
import { isReplyAddress, type Replies } from "../session/replies.js";
import type { Definitions } from "../vhost/definitions.js";
import { Offer } from "./offer.js";
import type { Publication, PublishOutcome } from "./publication.js";
import type { PublishLane } from "./publish-lane.js";

const LARGEST_SHORTCUT_BATCH = 64;

/**
 * Routes a vhost's messages, in order, into the partitions' lanes.
 *
 * Each batch first brings the definitions up to date, so a message sees every bind that returned before it was
 * published. A queue that then turns out to be gone was deleted while the message was on its way.
 */
export class Sorter {
  private waiting: Publication[] = [];
  private isRunning = false;

  constructor(
    private readonly definitions: Definitions,
    private readonly partitions: Partitions,
    private readonly replies: Replies,
  ) {}

  add(publication: Publication): void {
    this.waiting.push(publication);
    if (this.isRunning) return;
    this.isRunning = true;
    setImmediate(() => void this.run());
  }

  private async run(): Promise<void> {
    while (this.waiting.length > 0) {
      const batch = this.waiting;
      this.waiting = [];
      const startedAt = performance.now();
      if (await this.takeShortcut(batch, startedAt)) continue;
      try {
        await this.definitions.catalog.catchUp((batch[0] as Publication).origin.timeoutMs);
      } catch (cause) {
        const { code, message } = asWarrenError(cause);
        const error = new WarrenError(code === "outcome_unknown" ? "unavailable" : code, message, { cause });
        for (const publication of batch) publication.report(error);
        continue;
      }
      for (const publication of batch) {
        publication.deadline = startedAt + publication.origin.timeoutMs;
        publication.report(this.route(publication));
      }
    }
    this.isRunning = false;
  }

  /**
   * Saves a small batch for one partition the round trip of bringing the definitions up to date: the call that stores
   * it checks them. Later messages wait for the answer, since this batch is routed anew if they were out of date.
   */
  private async takeShortcut(batch: Publication[], startedAt: number): Promise<boolean> {
    const { catalog, exchanges, router } = this.definitions;
    const { guard } = catalog;
    if (!guard || batch.length > LARGEST_SHORTCUT_BATCH) return false;
    let partition: Partition | undefined;
    let offer: Offer<Publication> | undefined;
    for (const publication of batch) {
      const { origin, exchange, routingKey } = publication;
      if (origin.isAborted || origin.once !== undefined || publication.queue !== undefined) return false;
      const names = exchanges.get(exchange)?.internal === false ? router.route(exchange, routingKey, publication) : [];
      if (names.length === 0 || publication.externalBody) return false;
      for (const name of names) {
        const queue = this.definitions.destination(name);
        if (!queue) return false;
        partition ??= this.partitions.of(queue.id);
        if (partition !== this.partitions.of(queue.id)) return false;
        offer ??= new Offer(partition.keys);
        offer.add(publication, queue);
      }
    }
    const deadline = startedAt + (batch[0] as Publication).origin.timeoutMs;
    if (!offer || !(await partition?.publishing.storeGuarded(offer, guard, deadline))) return false;
    for (const publication of batch) publication.report("unroutable");
    return true;
  }

  /** The outcome of routing itself: "unroutable" stands until a queue reports better. */
  private route(publication: Publication): PublishOutcome {
    const { definitions } = this;
    const { exchange, routingKey } =
      publication.queue === undefined ? publication : { exchange: "", routingKey: publication.queue };
    if (publication.origin.isAborted) return new WarrenError("closed", "The publisher was closed");
    const definition = definitions.exchanges.get(exchange);
    if (!definition || definition.internal) {
      const resource = describeResource("exchange", exchange, definitions.vhost);
      return definition
        ? new WarrenError("access_refused", `cannot publish to internal ${resource}`)
        : new WarrenError("not_found", `no ${resource}`);
    }
    const { once } = publication.origin;
    const onceLanes: PublishLane[] | undefined = once === undefined ? undefined : [];
    let outcome: PublishOutcome = "unroutable";
    for (const name of definitions.router.route(exchange, routingKey, publication)) {
      const queue = definitions.destination(name);
      if (queue) {
        const partition = this.partitions.of(queue.id);
        if (onceLanes) onceLanes[partition.index] ??= partition.publishingOnce(once as string);
        (onceLanes?.[partition.index] ?? partition.publishing).add(publication, queue);
      } else if (isReplyAddress(name)) {
        this.replies.send(name, publication);
        outcome = "stored";
      }
    }
    return outcome;
  }
}
