import { forEachInTurns, hasCode, QUEUE_OPTIONS } from "@warrenmq/base";
import {
  type Binding,
  checkExchange,
  checkOperatorPolicy,
  checkPolicy,
  checkQueue,
  EXCHANGE_TYPES,
  type ExchangeDefinition,
  type Policy,
  policyOption,
  type QueueDefinition,
} from "@warrenmq/core";
import { encodeTable, type FieldTable, tableFromPlain } from "@warrenmq/wire";
import {
  checkDefaultQueueType,
  checkLength,
  checkName,
  checkPermission,
  checkTopicPermission,
  checkUserLimits,
  checkVhostLimits,
  invalid,
  policyOf,
} from "../checks.js";
import { checkGlobalParameter } from "../global-parameters.js";
import { adoptHash, type PasswordHash } from "../passwords.js";
import type {
  Arguments,
  GlobalParameterRow,
  PermissionRow,
  TopicPermissionRow,
  UserLimits,
  VhostLimits,
  VhostRow,
} from "../rows.js";
import type { VhostChanges } from "../vhosts.js";
import { at, Entry } from "./entry.js";

/** Something that the file defines, and where. */
export interface Placed<T> {
  readonly place: string;
  /** The length of its JSON. */
  readonly size: number;
  readonly vhost: string;
  readonly value: T;
}

export interface ImportedUser {
  readonly name: string;
  readonly tags: readonly string[];
  readonly limits: UserLimits;
  /** A string is a password that is still to be hashed. Without any, the user keeps the one that they have. */
  readonly secret: PasswordHash | string | undefined;
}

export interface Definitions {
  readonly users: ImportedUser[];
  readonly vhosts: (VhostChanges & Pick<VhostRow, "name" | "default_queue_type">)[];
  readonly permissions: Placed<PermissionRow>[];
  readonly topicPermissions: Placed<TopicPermissionRow>[];
  readonly limits: Placed<VhostLimits>[];
  readonly globalParameters: GlobalParameterRow[];
  readonly policies: Placed<Policy>[];
  readonly operatorPolicies: Placed<Policy>[];
  readonly exchanges: Placed<ExchangeDefinition>[];
  readonly queues: Placed<Omit<QueueDefinition, "id">>[];
  readonly bindings: Placed<Binding>[];
  /** What the file asks for and Warren leaves out. */
  readonly warnings: string[];
  /** Whether RabbitMQ wrote the file. */
  isExport: boolean;
}

/** Fields that describe the export, not the broker. */
const PREAMBLE: readonly string[] = [
  "rabbitmq_version",
  "product_name",
  "product_version",
  "rabbitmq_definition_format",
  "original_cluster_name",
  "original_vhost_name",
  "explanation",
  "description",
  "metadata",
  "limits",
];

/** An entry that is valid in RabbitMQ and that Warren cannot honour. It costs a warning, not the import. */
class LeftOut extends Error {}

function tableOf(plain: Arguments): FieldTable {
  const table = tableFromPlain(plain);
  encodeTable(table);
  JSON.stringify(plain, (name, value) => {
    if (Number.isInteger(value) && !Number.isSafeInteger(value))
      throw invalid(`'${name}' is too large to read exactly`);
    return value;
  });
  return table;
}

/** Checks each entry on its own. What depends on other entries, or on the broker, is the import's to check. */
class DefinitionsReader {
  readonly result: Definitions = {
    users: [],
    vhosts: [],
    permissions: [],
    topicPermissions: [],
    limits: [],
    globalParameters: [],
    policies: [],
    operatorPolicies: [],
    exchanges: [],
    queues: [],
    bindings: [],
    warnings: [],
    isExport: false,
  };
  readonly #skipped = new Set<string>();
  readonly #warned = new Set<string>();
  #place = "";
  #size = 0;

  constructor(private readonly onlyVhost: string | undefined) {}

  async read(document: unknown): Promise<Definitions> {
    const { onlyVhost } = this;
    const root = at("the definitions", () => new Entry(document));
    const sections: Record<string, (entry: Entry) => void> = {
      users: (entry) => this.#user(entry),
      vhosts: (entry) => this.#vhost(entry),
      permissions: (entry) => this.#permission(entry),
      topic_permissions: (entry) => this.#topicPermission(entry),
      global_parameters: (entry) => this.#globalParameter(entry),
      parameters: (entry) => this.#parameter(entry),
      policies: (entry) => this.#policy(this.#vhostOf(entry), entry.text("name"), entry, "policies"),
      exchanges: (entry) => this.#exchange(entry),
      queues: (entry) => this.#queue(entry),
      bindings: (entry) => this.#binding(entry),
    };
    const names = Object.keys(sections);
    if (names.every((name) => root.raw(name) === undefined)) {
      throw invalid(`these are no definitions: expected at least one of ${names.join(", ")}`);
    }
    // Whoever may import into one vhost must not reach users or other vhosts that way.
    const outOfScope = onlyVhost === undefined ? [] : names.slice(0, names.indexOf("parameters"));
    for (const [section, read] of Object.entries(sections)) {
      const entries = at("the definitions", () => root.list(section));
      if (!outOfScope.includes(section)) await this.#section(section, entries, read);
      else if (entries.length > 0) this.result.warnings.push(`${section}: left out of an import into one vhost`);
    }
    this.result.isExport = root.raw("rabbit_version") !== undefined;
    root.ignore(...PREAMBLE);
    for (const name of root.unread) this.result.warnings.push(`${name}: unknown section, left out`);
    return this.result;
  }

  #section(section: string, entries: readonly unknown[], read: (entry: Entry) => void): Promise<void> {
    return forEachInTurns(entries.entries(), ([index, value]) => {
      this.#size = JSON.stringify(value).length;
      const name = (value as { name?: unknown } | null)?.name;
      this.#place = `${section}[${index}]${typeof name === "string" ? ` '${name.slice(0, 255)}'` : ""}`;
      at(this.#place, () => {
        const entry = new Entry(value);
        try {
          read(entry);
          for (const field of entry.unread) this.#warnOnce(`unknown field '${field}' in ${section} is ignored`);
        } catch (error) {
          if (!(error instanceof LeftOut)) throw error;
          this.#warn(`left out: ${error.message}`);
        }
      });
    });
  }

  #warn(text: string): void {
    this.result.warnings.push(`${this.#place}: ${text}`);
  }

  #warnOnce(text: string): void {
    if (!this.#warned.has(text)) this.#warn(text);
    this.#warned.add(text);
  }

  #vhostOf(entry: Entry): string {
    const named = entry.optionalText("vhost");
    const vhost = this.onlyVhost ?? named;
    if (vhost === undefined) throw invalid("'vhost' is missing; to import one vhost's export, name the vhost (-p)");
    return vhost;
  }

  #add<T>(list: Placed<T>[], vhost: string, value: T): void {
    list.push({ place: this.#place, size: this.#size, vhost, value });
  }

  #skip(vhost: string, kind: string, name: string, reason: string): LeftOut {
    this.#skipped.add(JSON.stringify([vhost, kind, name]));
    return new LeftOut(`${reason}; its bindings are left out too`);
  }

  #user(entry: Entry): void {
    const name = entry.text("name");
    checkName("user", name);
    const limits = checkUserLimits(entry.object("limits"));
    this.result.users.push({ name, secret: this.#secret(entry), limits, tags: entry.tags("tags") ?? [] });
  }

  /** Users who log in by certificate have no password, and files that are kept in version control hold placeholders. */
  #secret(entry: Entry): ImportedUser["secret"] {
    const [password, hash] = [entry.optionalText("password"), entry.optionalText("password_hash")];
    const algorithm = entry.optionalText("hashing_algorithm");
    if (password !== undefined) return password;
    try {
      if (hash === undefined) throw invalid("it has neither 'password_hash' nor 'password'");
      // Exports from before 3.6 name no algorithm, and their hashes are MD5.
      const isMd5 = Buffer.from(hash, "base64").length === 20;
      return adoptHash(hash, algorithm ?? (isMd5 ? "rabbit_password_hashing_md5" : undefined));
    } catch (error) {
      if (!hasCode(error, "invalid_argument")) throw error;
      this.#warn(`no password is set, so use change_password: ${(error as Error).message}`);
      return undefined;
    }
  }

  #vhost(entry: Entry): void {
    const name = entry.text("name");
    checkName("vhost", name);
    const metadata = new Entry(entry.object("metadata"));
    let type = entry.optionalText("default_queue_type") ?? metadata.text("default_queue_type", "undefined");
    if (type === "stream") this.#warn("Warren has no stream queues, so the default queue type is classic");
    if (type === "stream" || type === "undefined") type = "classic";
    // The limits come again among the parameters, and RabbitMQ too reads only those.
    entry.ignore("limits");
    this.result.vhosts.push({
      name,
      description: entry.optionalText("description") ?? metadata.text("description", ""),
      tags: entry.tags("tags") ?? metadata.tags("tags") ?? [],
      default_queue_type: checkDefaultQueueType(type),
      protected_from_deletion: metadata.flag("protected_from_deletion", false) || undefined,
    });
  }

  #grant(entry: Entry): Omit<PermissionRow, "configure"> {
    return {
      user: entry.text("user"),
      vhost: entry.text("vhost"),
      write: entry.text("write"),
      read: entry.text("read"),
    };
  }

  #permission(entry: Entry): void {
    const row = { ...this.#grant(entry), configure: entry.text("configure") };
    checkPermission(row);
    this.#add(this.result.permissions, row.vhost, row);
  }

  #topicPermission(entry: Entry): void {
    const row = { ...this.#grant(entry), exchange: entry.text("exchange") };
    checkTopicPermission(row);
    this.#add(this.result.topicPermissions, row.vhost, row);
  }

  #globalParameter(entry: Entry): void {
    const row = { name: entry.text("name"), value: entry.raw("value") ?? null };
    // This one tells installations apart, so RabbitMQ does not import it either.
    if (row.name === "internal_cluster_id") return;
    checkGlobalParameter(row);
    this.result.globalParameters.push(row);
  }

  #parameter(entry: Entry): void {
    const [vhost, component] = [this.#vhostOf(entry), entry.text("component")];
    entry.ignore("name", "value");
    if (component === "vhost-limits") this.#add(this.result.limits, vhost, checkVhostLimits(entry.object("value")));
    else if (component === "operator_policy") {
      this.#policy(vhost, entry.text("name"), new Entry(entry.object("value")), "operatorPolicies");
    } else throw new LeftOut(`Warren has no '${component}' parameters`);
  }

  #policy(vhost: string, name: string, entry: Entry, kind: "policies" | "operatorPolicies"): void {
    const given = Object.entries(entry.object("definition"));
    const row = {
      vhost,
      name,
      pattern: entry.text("pattern"),
      "apply-to": entry.text("apply-to", "all"),
      priority: entry.number("priority", 0),
      definition: Object.fromEntries(given.filter(([key]) => policyOption(key))),
    };
    if (row["apply-to"] === "streams") throw new LeftOut("Warren has no stream queues");
    const unknown = given.map(([key]) => key).filter((key) => !policyOption(key));
    if (unknown.length > 0) {
      const reason = `Warren does not support ${unknown.join(", ")}`;
      if (unknown.length === given.length) throw new LeftOut(reason);
      this.#warn(`imported in part: ${reason}`);
    }
    (kind === "policies" ? checkPolicy : checkOperatorPolicy)(policyOf(row));
    this.#noteInert(Object.keys(row.definition));
    this.#add(this.result[kind], row.vhost, policyOf(row));
  }

  #noteInert(keys: readonly string[]): void {
    for (const key of keys) {
      const reason = QUEUE_OPTIONS.get(key)?.inert;
      if (reason) this.#warnOnce(`'${key}' is kept but has no effect anywhere: ${reason}`);
    }
  }

  #declaration(entry: Entry, kind: string): Pick<QueueDefinition, "name" | "durable" | "autoDelete"> {
    const name = entry.text("name");
    if (kind === "queue" || name !== "") checkName(kind, name);
    if (/[\r\n]/.test(name)) throw invalid("a name cannot hold a line break");
    return { name, durable: entry.flag("durable", true), autoDelete: entry.flag("auto_delete", false) };
  }

  #exchange(entry: Entry): void {
    const vhost = this.#vhostOf(entry);
    const exchange = {
      ...this.#declaration(entry, "exchange"),
      type: entry.text("type"),
      internal: entry.flag("internal", false),
      arguments: tableOf(entry.object("arguments")),
    };
    const { name, type } = exchange;
    // Every vhost has the standard exchanges already.
    if (name === "" || name.startsWith("amq.")) return;
    // A plugin's type is left out, while a misspelt one is an error.
    if (type.startsWith("x-") && !EXCHANGE_TYPES.some((known) => known === type)) {
      throw this.#skip(vhost, "exchange", name, `Warren has no exchanges of type '${type}'`);
    }
    this.#add(this.result.exchanges, vhost, checkExchange(vhost, exchange));
  }

  #queue(entry: Entry): void {
    const [vhost, declaration] = [this.#vhostOf(entry), this.#declaration(entry, "queue")];
    const given = entry.object("arguments");
    const named = entry.optionalText("type");
    const type = given["x-queue-type"] ?? named;
    if (type === "stream" || type === "rabbit_mqtt_qos0_queue") {
      throw this.#skip(vhost, "queue", declaration.name, `Warren has no ${type} queues`);
    }
    if (declaration.name.startsWith("amq.")) {
      throw this.#skip(vhost, "queue", declaration.name, "names that start with 'amq.' are the server's to give");
    }
    const queue = { ...declaration, arguments: tableOf({ ...given, "x-queue-type": type }) };
    checkQueue(vhost, queue);
    this.#noteInert(Object.keys(given).flatMap((name) => (name.startsWith("x-") ? [name.slice(2)] : [])));
    this.#add(this.result.queues, vhost, queue);
  }

  #binding(entry: Entry): void {
    const [vhost, destinationType] = [this.#vhostOf(entry), entry.text("destination_type")];
    if (destinationType !== "queue" && destinationType !== "exchange") {
      throw invalid(`'destination_type' must be queue or exchange, got '${destinationType}'`);
    }
    const binding: Binding = {
      source: entry.text("source"),
      destinationType,
      destination: entry.text("destination"),
      routingKey: entry.text("routing_key", ""),
      arguments: tableOf(entry.object("arguments")),
    };
    checkLength("a routing key", binding.routingKey);
    const skipped = (kind: string, name: string): boolean => this.#skipped.has(JSON.stringify([vhost, kind, name]));
    if (skipped("exchange", binding.source) || skipped(destinationType, binding.destination)) return;
    if (/^amq\.rabbitmq\.(log|event)$/.test(binding.source)) {
      throw new LeftOut(`Warren has no exchange '${binding.source}'`);
    }
    if (binding.source === "" && binding.routingKey === binding.destination) return;
    this.#add(this.result.bindings, vhost, binding);
  }
}

/** With `onlyVhost`, everything goes into that vhost, whatever the entries say. */
export function readDefinitions(document: unknown, onlyVhost?: string): Promise<Definitions> {
  return new DefinitionsReader(onlyVhost).read(document);
}
