import {
  decodeProperties,
  editProperties,
  type Field,
  type FieldTable,
  fromPlain,
  integerOf,
  MAX_SHORT_STRING_BYTES,
  readProperty,
  textOf,
} from "@warrenmq/wire";
import type { DeathReason } from "../model/definitions.js";

export interface DyingMessage {
  readonly exchange: string;
  readonly routingKey: string;
  readonly properties: Buffer;
}

export interface Death {
  readonly queue: string;
  readonly reason: DeathReason;
  readonly timeMs: number;
  readonly routingKeyOverride?: string;
  readonly error?: string;
  readonly attempts?: number;
}

export interface RecordedDeath {
  readonly properties: Buffer;
  /** Whether the message would return to this queue without a consumer having rejected it on the way round. */
  closesCycle(queueName: string): boolean;
}

/** All properties must fit one frame, which can be as small as 4096 bytes. */
const MAX_ERROR_BYTES = 1024;
const SUMMARY_FIELDS = ["exchange", "queue", "reason"] as const;
const DEATH_HEADERS: readonly string[] = [
  "x-death",
  ...SUMMARY_FIELDS.flatMap((field) => [`x-first-death-${field}`, `x-last-death-${field}`]),
];

function itemsOf(field: Field | undefined): readonly Field[] {
  return field?.type === "array" ? field.value : [];
}

function historyOf(headers: FieldTable | undefined): FieldTable[] {
  return itemsOf(headers?.get("x-death")).flatMap((item) => (item.type === "table" ? [item.value] : []));
}

function shorten(text: string): string {
  return text.slice(0, new TextEncoder().encodeInto(text, new Uint8Array(MAX_ERROR_BYTES)).read);
}

/** The history has one entry per queue and reason, latest first. A repeat changes only that entry's count and place. */
export function recordDeath(message: DyingMessage, death: Death): RecordedDeath {
  const { headers, expiration } = decodeProperties(message.properties);
  const earlier = historyOf(headers);
  const repeated = earlier.find(
    (entry) => textOf(entry.get("queue")) === death.queue && textOf(entry.get("reason")) === death.reason,
  );
  const entry = new Map(repeated);
  if (!repeated && expiration !== undefined) entry.set("original-expiration", fromPlain(expiration));
  entry.set("count", fromPlain((integerOf(entry.get("count")) ?? 0) + 1));
  if (!repeated) {
    const copies = itemsOf(headers?.get("CC")).filter((key) => key.type === "longstr");
    entry.set("reason", fromPlain(death.reason));
    entry.set("queue", fromPlain(death.queue));
    entry.set("time", fromPlain(new Date(death.timeMs)));
    entry.set("exchange", fromPlain(message.exchange));
    entry.set("routing-keys", { type: "array", value: [fromPlain(message.routingKey), ...copies] });
  }
  const history = [entry, ...earlier.filter((other) => other !== repeated)];

  const setHeaders = new Map<string, Field>();
  setHeaders.set("x-death", { type: "array", value: history.map((value) => ({ type: "table", value })) });
  const summary = { exchange: message.exchange, queue: death.queue, reason: death.reason };
  for (const which of earlier.length === 0 ? ["first", "last"] : ["last"]) {
    for (const field of SUMMARY_FIELDS) setHeaders.set(`x-${which}-death-${field}`, fromPlain(summary[field]));
  }
  if (death.error !== undefined) setHeaders.set("x-error", fromPlain(shorten(death.error)));
  if (death.attempts !== undefined) setHeaders.set("x-attempts", fromPlain(death.attempts));
  const removeHeaders = death.routingKeyOverride === undefined ? ["x-delay"] : ["x-delay", "CC"];

  return {
    properties: editProperties(message.properties, { remove: ["expiration"], setHeaders, removeHeaders }),
    closesCycle(queueName) {
      for (const passed of history) {
        if (textOf(passed.get("reason")) === "rejected") return false;
        if (textOf(passed.get("queue")) === queueName) return true;
      }
      return false;
    },
  };
}

/** Drops a history that a client supplied. RabbitMQ keeps none of it once the message dies again. */
export function forgetDeaths(properties: Buffer): Buffer {
  return editProperties(properties, { removeHeaders: DEATH_HEADERS });
}

export interface LastDeath {
  readonly queue?: string;
  readonly exchange?: string;
  readonly routingKey?: string;
}

/** Where the message last died, and how it had got there. A client may have written this, so any part can be missing. */
export function lastDeath(properties: Buffer): LastDeath {
  const [entry] = historyOf(readProperty(properties, "headers"));
  const nameIn = (field: Field | undefined): string | undefined => {
    const text = textOf(field);
    return Buffer.byteLength(text ?? "") <= MAX_SHORT_STRING_BYTES ? text : undefined;
  };
  return {
    queue: nameIn(entry?.get("queue")),
    exchange: nameIn(entry?.get("exchange")),
    routingKey: nameIn(itemsOf(entry?.get("routing-keys"))[0]),
  };
}
