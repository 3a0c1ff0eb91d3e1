import { WarrenError } from "@warrenmq/base";
import { fromPlain } from "@warrenmq/wire";
import type { Catalog } from "../catalog/catalog.js";
import type { QueueDefinition } from "../model/definitions.js";
import { queueTypeOf } from "../rules/queue-arguments.js";

/** The section of the system catalog that lists the vhosts. */
export const VHOSTS = "vhosts";

export interface VhostRecord {
  readonly description?: string;
  readonly tags?: readonly string[];
  readonly defaultQueueType?: "classic" | "quorum";
  readonly isProtectedFromDeletion?: boolean;
  /** Whether the firehose is on. */
  readonly tracing?: boolean;
  /** By RabbitMQ's names. A negative limit is none. */
  readonly limits?: { readonly "max-queues"?: number; readonly "max-connections"?: number };
}

type Wanted = Omit<QueueDefinition, "id">;

/** Adds the vhost's default queue type to a declaration that names none and can have it. */
export function withDefaultType(queue: Wanted, type: VhostRecord["defaultQueueType"], existing?: Wanted): Wanted {
  const isShared = queue.durable && !queue.autoDelete && queue.owner === undefined;
  const isQuorum = type === "quorum" && (!existing || queueTypeOf(existing) === "quorum");
  if (!isShared || !isQuorum || queue.arguments.has("x-queue-type")) return queue;
  return { ...queue, arguments: new Map(queue.arguments).set("x-queue-type", fromPlain("quorum")) };
}

/** What a vhost's own settings mean for the queues declared in it. */
export class VhostRules {
  constructor(
    private readonly system: Catalog,
    private readonly vhost: string,
  ) {}

  complete(queue: Wanted, existing?: QueueDefinition): Wanted {
    return withDefaultType(queue, this.record?.defaultQueueType, existing);
  }

  refusalOfNew(queue: Wanted, countQueues: () => number): WarrenError | undefined {
    const limit = this.record?.limits?.["max-queues"] ?? -1;
    if (limit < 0 || countQueues() < limit) return undefined;
    const detail = `cannot declare queue '${queue.name}': queue limit in vhost '${this.vhost}' (${limit}) is reached`;
    return new WarrenError("precondition_failed", detail);
  }

  private get record(): VhostRecord | undefined {
    return this.system.get<VhostRecord>(VHOSTS, this.vhost);
  }
}
