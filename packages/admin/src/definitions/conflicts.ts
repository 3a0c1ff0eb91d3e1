import { takeTurns } from "@warrenmq/base";
import {
  assertSameExchange,
  assertSameQueue,
  type Binding,
  type Broker,
  BUILT_IN_EXCHANGES,
  checkBinding,
  checkNotDefault,
  checkQueue,
  type ExchangeDefinition,
  type QueueDefinition,
  withDefaultType,
} from "@warrenmq/core";
import { EMPTY_TABLE } from "@warrenmq/wire";
import { ceiling, invalid } from "../checks.js";
import { USERS } from "../records.js";
import { at } from "./entry.js";
import type { Definitions, Placed } from "./read.js";

/** A vhost as it would be with the entries checked so far. */
interface Outlook {
  readonly exchanges: Map<string, ExchangeDefinition>;
  readonly queues: Map<string, QueueDefinition>;
  readonly defaultQueueType: "classic" | "quorum" | undefined;
  maxQueues: number;
}

async function outlookOf(broker: Broker, name: string, file: Definitions): Promise<Outlook | undefined> {
  const record = broker.vhosts.records.get(name);
  const defined = file.vhosts.findLast((vhost) => vhost.name === name);
  const settings = {
    defaultQueueType: defined?.default_queue_type ?? record?.defaultQueueType,
    maxQueues: ceiling(record?.limits?.["max-queues"]),
  };
  if (record) {
    const vhost = broker.vhost(name);
    await vhost.refresh();
    const { exchanges, queues } = vhost.definitions;
    return { ...settings, exchanges: new Map(exchanges), queues: new Map(queues) };
  }
  const flags = { durable: true, autoDelete: false, internal: false, arguments: EMPTY_TABLE };
  const builtIn = Object.entries(BUILT_IN_EXCHANGES).map(
    ([key, type]) => [key, { name: key, type, ...flags }] as const,
  );
  return defined && { ...settings, exchanges: new Map(builtIn), queues: new Map() };
}

/** `rabbitmqctl export_definitions` leaves these out, yet keeps their bindings. */
const NOT_EXPORTED = {
  exchange: "rabbitmqctl does not export internal exchanges: declare it and import again, or export from the HTTP API",
  queue: "rabbitmqctl does not export exclusive queues",
};

/**
 * Throws for the first entry that refers to something missing, or clashes with the broker or an earlier entry.
 * Returns the file without the bindings that RabbitMQ's own export left dangling.
 */
export async function checkConflicts(broker: Broker, file: Definitions): Promise<Definitions> {
  await broker.system.refresh();
  const outlooks = new Map<string, Outlook | undefined>();
  const each = async <T>(
    entries: Placed<T>[],
    check: (value: T, outlook: Outlook, vhost: string, entry: Placed<T>) => void,
  ) => {
    for (const entry of entries) {
      const { place, vhost, value } = entry;
      await takeTurns();
      if (!outlooks.has(vhost)) outlooks.set(vhost, await outlookOf(broker, vhost, file));
      at(place, () => check(value, found(outlooks.get(vhost), "vhost", vhost), vhost, entry));
    }
  };
  const users = new Set([...broker.system.section(USERS).keys(), ...file.users.map((user) => user.name)]);

  await each<{ user: string }>([...file.permissions, ...file.topicPermissions], ({ user }) => {
    found(users.has(user), "user", user);
  });
  await each([...file.policies, ...file.operatorPolicies], () => {});
  await each(file.limits, (limits, outlook) => {
    outlook.maxQueues = ceiling(limits["max-queues"]);
  });
  await each(file.exchanges, (exchange, { exchanges }, vhost) => {
    const current = exchanges.get(exchange.name);
    if (current) assertSameExchange(vhost, current, exchange);
    else exchanges.set(exchange.name, exchange);
  });
  await each(file.queues, (queue, { queues, defaultQueueType, maxQueues }, vhost) => {
    const current = queues.get(queue.name);
    const wanted = withDefaultType(queue, defaultQueueType, current);
    if (current?.owner !== undefined) throw invalid("a connection has an exclusive queue of this name");
    if (current) return assertSameQueue(vhost, current, wanted);
    checkQueue(vhost, wanted);
    if (queues.size >= maxQueues) throw invalid(`the queue limit in vhost '${vhost}' (${maxQueues}) is reached`);
    queues.set(queue.name, { id: "", ...wanted });
  });
  const bindings: Placed<Binding>[] = [];
  const warnings = [...file.warnings];
  await each(file.bindings, (binding, { exchanges, queues }, vhost, entry) => {
    const { source, destination, destinationType } = binding;
    checkNotDefault(source);
    if (destinationType === "exchange") checkNotDefault(destination);
    const [kind, name] = exchanges.has(source) ? [destinationType, destination] : (["exchange", source] as const);
    const exists = (kind === "queue" ? queues : exchanges).has(name);
    if (!exists && file.isExport) {
      warnings.push(
        `${entry.place}: left out: there is no ${kind} '${name}' in vhost '${vhost}' (${NOT_EXPORTED[kind]})`,
      );
      return;
    }
    found(exists, kind, name);
    checkBinding(found(exchanges.get(source), "exchange", source), binding);
    bindings.push(entry);
  });
  return { ...file, bindings, warnings };
}

function found<T>(value: T | false | undefined, kind: string, name: string): T {
  if (!value) throw invalid(`${kind} '${name}' neither exists nor is defined in the file`);
  return value;
}
