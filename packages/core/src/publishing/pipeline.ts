import { asWarrenError, describeResource, WarrenError } from "@warrenmq/base";
import type { Definitions } from "../catalog/definitions.js";
import type { Destination } from "../model/definitions.js";
import { isReplyAddress, type Replies } from "../session/replies.js";
import { Linger } from "./linger.js";
import type { PartitionWriter } from "./partition-writer.js";
import type { Publication, PublishOutcome } from "./publication.js";
import { PublishBatch } from "./publish-batch.js";

/** Routing waits for a guarded batch. For a larger one, that costs more than the round trip that the guard saves. */
const LARGEST_GUARDED_BATCH = 64;

/** The names of the queues and reply addresses that a message is for, or why it is refused. */
type Routing = readonly string[] | WarrenError;

/**
 * Routes a vhost's messages, in order, and hands them to the partitions' writers.
 *
 * A message must see every bind that returned before it was published. So each batch is routed by definitions that
 * have just been brought up to date, or else carries a guard by which the call that stores it checks them.
 */
export class PublishPipeline {
  private waiting: Publication[] = [];
  private readonly linger = new Linger();
  private isRunning = false;

  constructor(
    private readonly definitions: Definitions,
    private readonly writerOf: (queue: Destination) => PartitionWriter,
    private readonly replies: Replies,
  ) {}

  add(publication: Publication): void {
    this.waiting.push(publication);
    this.linger.onPublish();
    if (this.isRunning) return;
    this.isRunning = true;
    setImmediate(() => void this.run());
  }

  private async run(): Promise<void> {
    while (this.waiting.length > 0) {
      const publications = this.waiting;
      this.waiting = [];
      const now = performance.now();
      for (const publication of publications) publication.deadline = now + publication.origin.timeoutMs;
      const routes = (await this.storeGuarded(publications)) ? undefined : await this.routeAfresh(publications);
      for (let index = 0; index < publications.length; index++) {
        const publication = publications[index] as Publication;
        // Routing is itself a step to report. Its "unroutable" stands only if no queue reports better.
        publication.report(routes ? this.handOver(publication, routes[index] as Routing) : "unroutable");
      }
      const lingering =
        !routes &&
        this.waiting.length + publications.length > 1 &&
        this.linger.after(publications, performance.now() - now);
      if (lingering instanceof Promise) await lingering;
    }
    this.isRunning = false;
  }

  /** Only a call that stores something checks the guard, so every message must go to queues, all of one partition. */
  private storeGuarded(publications: Publication[]): Promise<boolean> | undefined {
    const { guard } = this.definitions.catalog;
    if (!guard || publications.length > LARGEST_GUARDED_BATCH) return undefined;
    const batch = new PublishBatch<Publication>();
    let writer: PartitionWriter | undefined;
    for (const publication of publications) {
      const route = this.routeOf(publication);
      if (route instanceof WarrenError || route.length === 0) return undefined;
      for (const name of route) {
        const queue = this.definitions.destination(name);
        writer ??= queue && this.writerOf(queue);
        if (!queue || batch.isFull || writer !== this.writerOf(queue)) return undefined;
        batch.add(publication, queue);
      }
    }
    return writer?.storeGuarded(batch, (publications[0] as Publication).deadline, guard);
  }

  private async routeAfresh(publications: Publication[]): Promise<Routing[]> {
    try {
      return await this.definitions.routeAfresh(
        () => publications.map((publication) => this.routeOf(publication)),
        (route) => this.leadsNowhere(route),
        (publications[0] as Publication).origin.timeoutMs,
      );
    } catch (cause) {
      const { code, message } = asWarrenError(cause);
      const error = new WarrenError(code === "outcome_unknown" ? "unavailable" : code, message, { cause });
      return publications.map(() => error);
    }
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

  /** Returns the outcome of routing itself. */
  private handOver(publication: Publication, route: Routing): PublishOutcome {
    if (route instanceof WarrenError) return route;
    let outcome: PublishOutcome = "unroutable";
    for (const name of route) {
      const queue = this.definitions.destination(name);
      if (queue) {
        this.writerOf(queue).add(publication, queue);
      } else if (isReplyAddress(name)) {
        this.replies.send(name, publication);
        outcome = "stored";
      }
    }
    return outcome;
  }
}
