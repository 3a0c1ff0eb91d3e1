import { asWarrenError, describeResource, WarrenError } from "@warrenmq/base";
import type { Definitions } from "../catalog/definitions.js";
import type { Partition } from "../queues/partition.js";
import type { Partitions } from "../queues/partitions.js";
import { isReplyAddress, type Replies } from "../session/replies.js";
import { Offer } from "./offer.js";
import type { Publication, PublishOutcome } from "./publication.js";
import type { PublishLane } from "./publish-lane.js";

const LARGEST_SHORTCUT_BATCH = 64;

/** The names of the queues and reply addresses that a message is for, or why it is refused. */
type Routing = readonly string[] | WarrenError;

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
      const { catalog } = this.definitions;
      const { timeoutMs } = (batch[0] as Publication).origin;
      let routes: Routing[];
      try {
        if (!batch.every((publication) => this.isDirectReply(publication))) await catalog.catchUp(timeoutMs);
        routes = batch.map((publication) => this.routeOf(publication));
        // A message that goes nowhere is confirmed without a write, so nothing else would expose a replaced primary.
        if (catalog.canBeMisled && routes.some((route) => this.leadsNowhere(route))) {
          await catalog.catchUpSurely(timeoutMs);
          routes = batch.map((publication) => this.routeOf(publication));
        }
      } catch (cause) {
        const { code, message } = asWarrenError(cause);
        const error = new WarrenError(code === "outcome_unknown" ? "unavailable" : code, message, { cause });
        for (const publication of batch) publication.report(error);
        continue;
      }
      for (const [index, publication] of batch.entries()) {
        const route = routes[index] as Routing;
        publication.deadline = startedAt + publication.origin.timeoutMs;
        publication.report(route instanceof WarrenError ? route : this.send(publication, route));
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

  /** No queue can have a reply address for its name, so no change to the definitions can send it elsewhere. */
  private isDirectReply({ exchange, routingKey, extraKeys, queue }: Publication): boolean {
    const isSent = exchange === "" && queue === undefined && extraKeys.length === 0 && isReplyAddress(routingKey);
    return isSent && this.definitions.exists;
  }

  private routeOf(publication: Publication): Routing {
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
    return definitions.router.route(exchange, routingKey, publication);
  }

  private leadsNowhere(route: Routing): boolean {
    if (route instanceof WarrenError) return false;
    return !route.some((name) => this.definitions.queues.has(name) || isReplyAddress(name));
  }

  /** The outcome of routing itself: "unroutable" stands until a queue reports better. */
  private send(publication: Publication, names: readonly string[]): PublishOutcome {
    const { once } = publication.origin;
    const onceLanes: PublishLane[] | undefined = once === undefined ? undefined : [];
    let outcome: PublishOutcome = "unroutable";
    for (const name of names) {
      const queue = this.definitions.destination(name);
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
