import type { FieldTable } from "./field.js";

export interface ArgumentTypes {
  bit: boolean;
  octet: number;
  short: number;
  long: number;
  /** Only delivery tags are this wide, and they stay far below 2^53. */
  longlong: number;
  shortstr: string;
  longstr: Buffer;
  table: FieldTable;
}

export type Signature = Readonly<Record<string, keyof ArgumentTypes>>;

const close = { replyCode: "short", replyText: "shortstr", classId: "short", methodId: "short" } as const;
const tune = { channelMax: "short", frameMax: "long", heartbeat: "short" } as const;
const onQueue = { reserved: "short", queue: "shortstr" } as const;
const route = { exchange: "shortstr", routingKey: "shortstr" } as const;
const delivered = { deliveryTag: "longlong", redelivered: "bit", ...route } as const;
const lastly = { noWait: "bit", arguments: "table" } as const;
const exchangeBinding = {
  reserved: "short",
  destination: "shortstr",
  source: "shortstr",
  routingKey: "shortstr",
  ...lastly,
} as const;

/** AMQP 0-9-1 with RabbitMQ's extensions: each method's class id, method id, and arguments in wire order. */
export const METHODS = {
  "connection.start": [
    10,
    10,
    { major: "octet", minor: "octet", serverProperties: "table", mechanisms: "longstr", locales: "longstr" },
  ],
  "connection.start-ok": [
    10,
    11,
    { clientProperties: "table", mechanism: "shortstr", response: "longstr", locale: "shortstr" },
  ],
  "connection.secure": [10, 20, { challenge: "longstr" }],
  "connection.secure-ok": [10, 21, { response: "longstr" }],
  "connection.tune": [10, 30, tune],
  "connection.tune-ok": [10, 31, tune],
  "connection.open": [10, 40, { vhost: "shortstr", reserved: "shortstr", reservedBit: "bit" }],
  "connection.open-ok": [10, 41, { reserved: "shortstr" }],
  "connection.close": [10, 50, close],
  "connection.close-ok": [10, 51, {}],
  "connection.blocked": [10, 60, { reason: "shortstr" }],
  "connection.unblocked": [10, 61, {}],
  "connection.update-secret": [10, 70, { newSecret: "longstr", reason: "shortstr" }],
  "connection.update-secret-ok": [10, 71, {}],

  "channel.open": [20, 10, { reserved: "shortstr" }],
  "channel.open-ok": [20, 11, { reserved: "longstr" }],
  "channel.flow": [20, 20, { active: "bit" }],
  "channel.flow-ok": [20, 21, { active: "bit" }],
  "channel.close": [20, 40, close],
  "channel.close-ok": [20, 41, {}],

  // Left over from AMQP 0-8. RabbitMQ still answers it, and some older clients still ask.
  "access.request": [30, 10, { realm: "shortstr", flags: "octet" }],
  "access.request-ok": [30, 11, { ticket: "short" }],

  "exchange.declare": [
    40,
    10,
    {
      reserved: "short",
      exchange: "shortstr",
      type: "shortstr",
      passive: "bit",
      durable: "bit",
      autoDelete: "bit",
      internal: "bit",
      ...lastly,
    },
  ],
  "exchange.declare-ok": [40, 11, {}],
  "exchange.delete": [40, 20, { reserved: "short", exchange: "shortstr", ifUnused: "bit", noWait: "bit" }],
  "exchange.delete-ok": [40, 21, {}],
  "exchange.bind": [40, 30, exchangeBinding],
  "exchange.bind-ok": [40, 31, {}],
  "exchange.unbind": [40, 40, exchangeBinding],
  "exchange.unbind-ok": [40, 51, {}],

  "queue.declare": [
    50,
    10,
    { ...onQueue, passive: "bit", durable: "bit", exclusive: "bit", autoDelete: "bit", ...lastly },
  ],
  "queue.declare-ok": [50, 11, { queue: "shortstr", messageCount: "long", consumerCount: "long" }],
  "queue.bind": [50, 20, { ...onQueue, ...route, ...lastly }],
  "queue.bind-ok": [50, 21, {}],
  "queue.purge": [50, 30, { ...onQueue, noWait: "bit" }],
  "queue.purge-ok": [50, 31, { messageCount: "long" }],
  "queue.delete": [50, 40, { ...onQueue, ifUnused: "bit", ifEmpty: "bit", noWait: "bit" }],
  "queue.delete-ok": [50, 41, { messageCount: "long" }],
  "queue.unbind": [50, 50, { ...onQueue, ...route, arguments: "table" }],
  "queue.unbind-ok": [50, 51, {}],

  "basic.qos": [60, 10, { prefetchSize: "long", prefetchCount: "short", global: "bit" }],
  "basic.qos-ok": [60, 11, {}],
  "basic.consume": [
    60,
    20,
    { ...onQueue, consumerTag: "shortstr", noLocal: "bit", noAck: "bit", exclusive: "bit", ...lastly },
  ],
  "basic.consume-ok": [60, 21, { consumerTag: "shortstr" }],
  "basic.cancel": [60, 30, { consumerTag: "shortstr", noWait: "bit" }],
  "basic.cancel-ok": [60, 31, { consumerTag: "shortstr" }],
  "basic.publish": [60, 40, { reserved: "short", ...route, mandatory: "bit", immediate: "bit" }],
  "basic.return": [60, 50, { replyCode: "short", replyText: "shortstr", ...route }],
  "basic.deliver": [60, 60, { consumerTag: "shortstr", ...delivered }],
  "basic.get": [60, 70, { ...onQueue, noAck: "bit" }],
  "basic.get-ok": [60, 71, { ...delivered, messageCount: "long" }],
  "basic.get-empty": [60, 72, { reserved: "shortstr" }],
  "basic.ack": [60, 80, { deliveryTag: "longlong", multiple: "bit" }],
  "basic.reject": [60, 90, { deliveryTag: "longlong", requeue: "bit" }],
  "basic.recover-async": [60, 100, { requeue: "bit" }],
  "basic.recover": [60, 110, { requeue: "bit" }],
  "basic.recover-ok": [60, 111, {}],
  "basic.nack": [60, 120, { deliveryTag: "longlong", multiple: "bit", requeue: "bit" }],

  "confirm.select": [85, 10, { noWait: "bit" }],
  "confirm.select-ok": [85, 11, {}],

  "tx.select": [90, 10, {}],
  "tx.select-ok": [90, 11, {}],
  "tx.commit": [90, 20, {}],
  "tx.commit-ok": [90, 21, {}],
  "tx.rollback": [90, 30, {}],
  "tx.rollback-ok": [90, 31, {}],
} as const satisfies Record<string, readonly [number, number, Signature]>;

export type MethodName = keyof typeof METHODS;

type ArgumentsOf<S extends Signature> = {
  readonly [Key in keyof S as Key extends `reserved${string}` ? never : Key]: ArgumentTypes[S[Key]];
};

/** One method with its arguments; without a name, the union of them all. Reserved arguments are left out. */
export type Method<Name extends MethodName = MethodName> = {
  [Each in Name]: { readonly name: Each } & ArgumentsOf<(typeof METHODS)[Each][2]>;
}[Name];

/** The class id and method id as the one 32-bit number that starts a method frame. */
export function methodId(name: MethodName): number {
  const [classId, id] = METHODS[name];
  return (classId << 16) | id;
}
