import type { Logger } from "@warrenmq/base";
import type { RedisClient } from "@warrenmq/redis";
import { Catalog } from "../catalog/catalog.js";
import { Definitions } from "../catalog/definitions.js";
import { OPERATOR_POLICIES, POLICIES } from "../catalog/records.js";
import { vhostCatalogKeys } from "../keys.js";
import { EncodedMessage } from "../message/encoded-message.js";
import type { Message } from "../message/envelope.js";
import type { Destination, QueueDefinition } from "../model/definitions.js";
import type { Partition } from "../partitions/partition.js";
import type { Partitions } from "../partitions/partitions.js";
import type { PartitionWriter } from "../publishing/partition-writer.js";
import { PublishPipeline } from "../publishing/pipeline.js";
import type { Publication } from "../publishing/publication.js";
import { Publisher, type PublisherOptions } from "../publishing/publisher.js";
import { isDirectReply, type Replies } from "../session/replies.js";
import type { Session } from "../session/session.js";
import { VhostTraffic } from "../traffic.js";
import { Bindings } from "./bindings.js";
import { Contents } from "./contents.js";
import { Exchanges } from "./exchanges.js";
import { Policies } from "./policies.js";
import { Queues } from "./queues.js";
import { VhostRules } from "./vhost-rules.js";

/** What the vhosts of a process share. */
export interface Services {
  readonly redis: RedisClient;
  readonly system: Catalog;
  readonly partitions: Partitions;
  readonly session: Session;
  readonly replies: Replies;
  readonly logger: Logger;
  writerOf(queue: Destination): PartitionWriter;
  emptyOutbox(partition: Partition, name: string): Promise<boolean>;
}

export class Vhost {
  /** A cached copy: call `refresh` before reading it. */
  readonly definitions: Definitions;
  readonly exchanges: Exchanges;
  readonly queues: Queues;
  readonly bindings: Bindings;
  readonly policies: Policies;
  readonly operatorPolicies: Policies;
  readonly contents: Contents;
  /** What this process has done in the vhost. */
  readonly traffic: VhostTraffic;
  readonly logger: Logger;
  private readonly pipeline: PublishPipeline;
  private readonly replies: Replies;

  constructor(
    readonly name: string,
    { redis, system, partitions, session, replies, logger, writerOf, emptyOutbox }: Services,
  ) {
    this.definitions = new Definitions(name, new Catalog(redis, vhostCatalogKeys(name), true));
    this.traffic = new VhostTraffic(this.definitions.catalog);
    this.exchanges = new Exchanges(this.definitions);
    this.queues = new Queues(this.definitions, partitions, session, new VhostRules(system, name), this.traffic);
    this.bindings = new Bindings(this.definitions);
    this.policies = new Policies(POLICIES, this.definitions, this.queues, partitions.at(0));
    this.operatorPolicies = new Policies(OPERATOR_POLICIES, this.definitions, this.queues, partitions.at(0));
    const findQueue = (queue: string): QueueDefinition | undefined => this.definitions.queues.get(queue);
    this.contents = new Contents({ queues: this.queues, partitions, emptyOutbox, findQueue });
    this.logger = logger;
    this.pipeline = new PublishPipeline(this.definitions, writerOf, replies);
    this.replies = replies;
  }

  refresh(): Promise<void> {
    return this.definitions.catalog.refresh();
  }

  publisher(options: PublisherOptions = {}): Publisher {
    return new Publisher((publication) => this.dispatch(publication), this.traffic, options);
  }

  /** The queues that the message would go to. */
  async route(message: Message): Promise<string[]> {
    const { definitions } = this;
    const encoded = new EncodedMessage(message);
    await this.refresh();
    if (!definitions.exchanges.has(message.exchange)) throw definitions.missing("exchange", message.exchange);
    const names = definitions.router.route(message.exchange, message.routingKey, encoded);
    return names.filter((name) => definitions.queues.has(name));
  }

  private dispatch(publication: Publication): void {
    if (publication.queue === undefined && isDirectReply(publication) && this.definitions.exists) {
      this.replies.send(publication.routingKey, publication);
      queueMicrotask(() => publication.report("stored"));
    } else {
      this.pipeline.add(publication);
    }
  }
}
