import { mapInBatches, WarrenError } from "@warrenmq/base";
import { EXCHANGES, type ExchangeRecord, VHOST } from "../catalog/records.js";
import { checkShortString } from "../message/envelope.js";
import type { ExchangeType } from "../model/definitions.js";
import { type Services, Vhost } from "./vhost.js";
import { VHOSTS, type VhostRecord } from "./vhost-rules.js";

export const BUILT_IN_EXCHANGES: Record<string, ExchangeType> = {
  "": "direct",
  "amq.direct": "direct",
  "amq.fanout": "fanout",
  "amq.headers": "headers",
  "amq.match": "headers",
  "amq.rabbitmq.trace": "topic",
  "amq.topic": "topic",
};

const QUEUES_DELETED_AT_ONCE = 100;

/** A vhost is listed last when it is created and unlisted last when it is deleted, so either can be run again. */
export class Vhosts {
  private readonly opened = new Map<string, Vhost>();

  constructor(private readonly services: Services) {}

  /** A cached copy: refresh the system catalog before reading it. */
  get records(): ReadonlyMap<string, VhostRecord> {
    return this.services.system.section<VhostRecord>(VHOSTS);
  }

  /** The vhosts that this process has used, deleted ones too. */
  get used(): Iterable<Vhost> {
    return this.opened.values();
  }

  /** Does not check that the vhost exists, and keeps it in memory; for a name from outside, use `open`. */
  get(name: string): Vhost {
    let vhost = this.opened.get(name);
    if (!vhost) {
      vhost = new Vhost(name, this.services);
      this.opened.set(name, vhost);
    }
    return vhost;
  }

  async open(name: string): Promise<Vhost> {
    await this.services.system.refresh();
    if (!this.records.has(name)) throw new WarrenError("not_found", `vhost ${name} not found`);
    return this.get(name);
  }

  /** Creates the vhost, or merges `changes` into its record. Says whether it is new. */
  async put(name: string, changes: VhostRecord = {}): Promise<boolean> {
    if (checkShortString(name, "vhost name") === 0) throw new WarrenError("invalid_argument", "a vhost needs a name");
    await this.get(name).definitions.catalog.update((draft) => {
      if (draft.get(VHOST, "exists")) return;
      draft.set(VHOST, "exists", true);
      for (const [exchange, type] of Object.entries(BUILT_IN_EXCHANGES)) {
        const internal = exchange === "amq.rabbitmq.trace";
        const record: ExchangeRecord = { name: exchange, type, durable: true, autoDelete: false, internal };
        draft.set(EXCHANGES, exchange, record);
      }
    });
    return this.services.system.update((draft) => {
      const current = draft.get<VhostRecord>(VHOSTS, name);
      draft.set(VHOSTS, name, { ...current, ...JSON.parse(JSON.stringify(changes)) });
      return !current;
    });
  }

  async delete(name: string): Promise<void> {
    const { definitions, queues } = await this.open(name);
    await definitions.catalog.update((draft) => draft.delete(VHOST, "exists"));
    await mapInBatches([...definitions.queues.values()], QUEUES_DELETED_AT_ONCE, (queue) => queues.destroy(queue));
    await definitions.catalog.destroy();
    await this.services.system.update((draft) => draft.delete(VHOSTS, name));
  }
}
