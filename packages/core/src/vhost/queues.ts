import { randomToken, WarrenError } from "@warrenmq/base";
import { EMPTY_TABLE, type FieldTable } from "@warrenmq/wire";
import type { Definitions } from "../catalog/definitions.js";
import { QUEUES, toRecord, VHOST } from "../catalog/records.js";
import type { QueueDefinition } from "../model/definitions.js";
import type { Partition } from "../partitions/partition.js";
import type { Partitions } from "../partitions/partitions.js";
import type { DeleteConditions, LostMessages, Subject } from "../queues/admin-operations.js";
import { toLuaJson } from "../queues/lua-json.js";
import { assertSameQueue, checkQueue } from "../rules/queue-arguments.js";
import type { Session } from "../session/session.js";
import { EVENT, type Traffic } from "../traffic.js";
import { checkNotReserved, checkOwner, cleanName, lockedError } from "./guards.js";
import { removeQueue } from "./removal.js";
import type { VhostRules } from "./vhost-rules.js";

export interface QueueDeclaration {
  /** Empty or left out for a name of the broker's choosing. */
  readonly name?: string;
  /** Default true. */
  readonly durable?: boolean;
  /** Belongs to the declaring connection, and goes when that does. */
  readonly exclusive?: boolean;
  readonly autoDelete?: boolean;
  readonly arguments?: FieldTable;
}

export interface DeclaredQueue {
  readonly definition: QueueDefinition;
  readonly isNew: boolean;
  readonly ready: number;
  readonly consumers: number;
}

export interface QueueLocation {
  readonly definition: QueueDefinition;
  readonly partition: Partition;
}

/** What a client is told that a delete destroyed. As in AMQP, that leaves out what consumers held. */
export function countUnheld(lost: LostMessages | undefined): number {
  return lost ? lost.ready + lost.delayed + lost.retrying + lost.deadLetters : 0;
}

type Wanted = Omit<QueueDefinition, "id">;

/**
 * Declares and deletes queues. A queue is its state in a partition and its definition in the catalog. The state is
 * created first and deleted first, so a definition whose state is missing is that of a deleted queue, and whoever
 * finds one removes it.
 *
 * Where a method takes `connection`, that is who asks, for the sake of exclusive queues; operators give none.
 */
export class Queues {
  constructor(
    private readonly definitions: Definitions,
    private readonly partitions: Partitions,
    private readonly session: Session,
    private readonly rules: VhostRules,
    private readonly traffic: Traffic,
  ) {}

  /** `pastLimit` is for Warren's own queues, which the vhost's queue limit must not stop. */
  async declare(
    declaration: QueueDeclaration,
    connection?: string,
    { pastLimit = false } = {},
  ): Promise<DeclaredQueue> {
    const { definitions } = this;
    const { durable = true, exclusive = false, autoDelete = false, arguments: table = EMPTY_TABLE } = declaration;
    if (exclusive && connection === undefined) {
      throw new WarrenError(
        "invalid_argument",
        "an exclusive queue can be declared only by the connection that uses it",
      );
    }
    const givenName = cleanName(declaration.name ?? "", "queue");
    const name = givenName || `amq.gen-${randomToken(16)}`;
    const asked: Wanted = { name, durable, autoDelete, owner: exclusive ? connection : undefined, arguments: table };
    const wanted = this.rules.complete(asked);
    this.traffic.count(EVENT.queue_declared);
    for (;;) {
      const found = givenName ? await this.touch(name) : await definitions.catalog.refresh();
      if (found) {
        if (found.definition.owner !== wanted.owner) throw lockedError(definitions, name);
        assertSameQueue(definitions.vhost, found.definition, this.rules.complete(asked, found.definition));
        return found;
      }
      if (!definitions.exists) throw definitions.missingVhost();
      checkNotReserved("queue", givenName);
      checkQueue(definitions.vhost, wanted);
      const definition = await this.create(wanted, pastLimit);
      if (!definition) continue;
      this.traffic.count(EVENT.queue_created);
      return { definition, isNew: true, ready: 0, consumers: 0 };
    }
  }

  /** A passive declare. */
  async check(name: string, connection?: string): Promise<DeclaredQueue> {
    const found = await this.touch(cleanName(name, "queue"));
    if (!found) throw this.definitions.missing("queue", name);
    checkOwner(this.definitions, found.definition, connection);
    return found;
  }

  /** Finds the queue by its definition. An operation on it that answers "no_queue" should throw `gone`. */
  async locate(name: string, connection?: string): Promise<QueueLocation> {
    const location = await this.find(cleanName(name, "queue"));
    if (!location) throw this.definitions.missing("queue", name);
    checkOwner(this.definitions, location.definition, connection);
    return location;
  }

  /** Forgets a queue whose state has turned out to be missing, and returns the error for having asked for it. */
  async gone(definition: QueueDefinition): Promise<WarrenError> {
    await this.forget(definition);
    return this.definitions.missing("queue", definition.name);
  }

  /** Says what went with it, or is undefined if there was no such queue. */
  async delete(
    name: string,
    conditions: DeleteConditions = {},
    connection?: string,
  ): Promise<LostMessages | undefined> {
    const location = await this.find(cleanName(name, "queue"));
    if (!location) return undefined;
    checkOwner(this.definitions, location.definition, connection);
    return this.destroy(location.definition, conditions);
  }

  /** As `delete`, for this incarnation alone. */
  async destroy(queue: QueueDefinition, conditions: DeleteConditions = {}): Promise<LostMessages | undefined> {
    const { ifUnused, ifEmpty, countsUnacked } = conditions;
    const request = { op: "delete", queue: queue.id, ifUnused, ifEmpty, countsUnacked } as const;
    const result = await this.partitions.of(queue.id).administer(request);
    if (result.status === "in_use" || result.status === "not_empty") {
      const resource = this.definitions.describe("queue", queue.name);
      throw new WarrenError("precondition_failed", `${resource} ${result.status.replace("_", " ")}`);
    }
    await this.forget(queue);
    return result.status === "ok" ? result.lost : undefined;
  }

  /** Removes the definition of a queue whose state is gone, and its bindings. */
  async forget(queue: { id: string; name: string }): Promise<void> {
    const { definitions } = this;
    if (definitions.queues.get(queue.name)?.id === queue.id) this.traffic.count(EVENT.queue_deleted);
    for (let isGone = false; !isGone; ) {
      isGone = await definitions.catalog.update((draft) => removeQueue(definitions, draft, queue));
    }
  }

  /** Gives the queue the settings that its arguments and the policies now come to. Says whether it still exists. */
  async configure(queue: QueueDefinition): Promise<boolean> {
    const request = { op: "configure", queue: queue.id, ...this.versionedSettings(queue) } as const;
    return (await this.partitions.of(queue.id).administer(request)).status === "ok";
  }

  private versionedSettings(queue: Wanted): { settings: string; version: number } {
    return { settings: toLuaJson(this.definitions.settingsOf(queue)), version: this.definitions.catalog.counter };
  }

  private async find(name: string): Promise<QueueLocation | undefined> {
    await this.definitions.catalog.refresh();
    const definition = this.definitions.queues.get(name);
    return definition && { definition, partition: this.partitions.of(definition.id) };
  }

  private async touch(name: string): Promise<DeclaredQueue | undefined> {
    for (let found = await this.find(name); found; found = await this.find(name)) {
      const { definition, partition } = found;
      const counts = await partition.inspect({ op: "touch", queue: definition.id });
      if (!counts.status) return { definition, isNew: false, ...counts };
      await this.forget(definition);
    }
    return undefined;
  }

  /** Undefined if another process took the name first. */
  private async create(wanted: Wanted, pastLimit: boolean): Promise<QueueDefinition | undefined> {
    const { definitions } = this;
    const owner = wanted.owner === undefined ? undefined : await this.session.start();
    const definition = { id: this.partitions.newQueueId(), ...wanted };
    const partition = this.partitions.of(definition.id);
    const identity: Subject = { vhost: definitions.vhost, name: wanted.name, queue: definition.id };
    const first = this.versionedSettings(wanted);
    await partition.administer({
      op: "create",
      queue: definition.id,
      identity: JSON.stringify(identity),
      autoDelete: wanted.autoDelete || undefined,
      owner,
      ...first,
    });
    const refusal = await definitions.catalog.update((draft) => {
      if (draft.get(QUEUES, wanted.name)) return "taken";
      if (!draft.get(VHOST, "exists")) return definitions.missingVhost();
      const error = pastLimit ? undefined : this.rules.refusalOfNew(wanted, () => draft.size(QUEUES));
      if (!error) draft.set(QUEUES, wanted.name, toRecord(definition));
      return error;
    });
    if (refusal) {
      await partition.administer({ op: "delete", queue: definition.id });
      if (refusal === "taken") return undefined;
      throw refusal;
    }
    // A policy may have changed while the queue was not yet there for it to find.
    if (this.versionedSettings(wanted).settings !== first.settings) await this.configure(definition);
    return definition;
  }
}
