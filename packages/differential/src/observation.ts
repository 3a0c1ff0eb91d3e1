// Puts what a client is told into a form that can be compared.
import { createHash } from "node:crypto";
import type { Message } from "amqplib";

/** Where RabbitMQ goes on with an Erlang term, and Warren with plain words. */
const OWN_WORDS = [
  /(invalid arg '[^']+' for queue '[^']+' in vhost).*/,
  /(invalid expiration '[^']*').*/,
  /(invalid message).*/,
  /(Invalid x-match field value).*/,
];

export interface AmqpFailure extends Error {
  code?: number;
  classId?: number;
  methodId?: number;
}

export function describeFailure({ message, classId, methodId }: AmqpFailure): string {
  const text = message.replace(/ in vhost '[^']*'/g, " in vhost").replace(/(delivery tag) \d+/, "$1");
  return `${OWN_WORDS.reduce((cut, pattern) => cut.replace(pattern, "$1"), text)} [${classId}.${methodId}]`;
}

export function describeMessage({ fields, properties, content }: Message): object {
  const { deliveryTag: _, consumerTag: __, ...rest } = fields;
  const deaths = properties.headers?.["x-death"]?.map((death) => ({
    ...death,
    time: typeof death.time,
    // RabbitMQ shuffles these when a blind key repeats an open one.
    "routing-keys": death["routing-keys"]?.toSorted(),
  }));
  // Under a dead-letter routing key, neither broker routes by CC, but only Warren removes it.
  const headers = deaths ? { ...properties.headers, "x-death": deaths, CC: undefined } : properties.headers;
  const body = `${content.length}:${createHash("sha1").update(content).digest("hex").slice(0, 6)}`;
  return { ...rest, ...properties, headers, body };
}

/** JSON with sorted keys: the order of a table's fields means nothing. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_, item) =>
    item?.constructor === Object
      ? Object.fromEntries(Object.entries(item).sort(([first], [second]) => (first < second ? -1 : 1)))
      : item,
  );
}
