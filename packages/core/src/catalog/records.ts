// How a vhost's definitions are written in its catalog. Argument tables keep AMQP's encoding, since JSON loses types.

import { decodeTable, EMPTY_TABLE, encodeTable, type FieldTable } from "@warrenmq/wire";
import type { Binding, ExchangeDefinition, QueueDefinition } from "../model/definitions.js";

export const EXCHANGES = "exchanges";
export const QUEUES = "queues";
export const BINDINGS = "bindings";
export const POLICIES = "policies";
export const OPERATOR_POLICIES = "operator-policies";
/** Holds "exists" for as long as the vhost does, so that a declare cannot race its deletion. */
export const VHOST = "vhost";

type WithArguments = { readonly arguments: FieldTable };
export type RecordOf<Definition extends WithArguments> = Omit<Definition, "arguments"> & { arguments?: string };
export type ExchangeRecord = RecordOf<ExchangeDefinition>;
export type QueueRecord = RecordOf<QueueDefinition>;
export type BindingRecord = RecordOf<Binding>;

export function toRecord<Definition extends WithArguments>(definition: Definition): RecordOf<Definition> {
  const table = definition.arguments;
  return { ...definition, arguments: table.size > 0 ? encodeTable(table).toString("base64") : undefined };
}

export function fromRecord<Definition extends WithArguments>(record: RecordOf<Definition>): Definition {
  const table = record.arguments ? decodeTable(Buffer.from(record.arguments, "base64")) : EMPTY_TABLE;
  return { ...record, arguments: table } as unknown as Definition;
}
