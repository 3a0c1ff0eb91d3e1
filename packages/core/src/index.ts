export type {
  Arguments,
  BindingRow,
  ChannelRow,
  ClientProvider,
  ConnectionFilter,
  ConnectionRow,
  ConsumerRow,
  ExchangeRow,
  Finding,
  PermissionRow,
  PolicyRow,
  QueueDefinitionRow,
  QueueRow,
  TopicPermissionRow,
  UserLimits,
  UserRow,
  VhostLimits,
  VhostRow,
} from "./admin/rows.js";
export { decodeTable, EMPTY_TABLE, encodeTable, MAX_TABLE_DEPTH, readTable, writeTable } from "./wire/field-table.js";
export { fromPlain, integerOf, tableFromPlain, tableToPlain, textOf, toPlain } from "./wire/plain.js";
export {
  decodeProperties,
  editProperties,
  encodeProperties,
  PROPERTY_FLAGS,
  type Properties,
  type PropertyEdits,
  readProperty,
  type ScannedProperties,
  scanProperties,
} from "./wire/properties.js";
export { Reader } from "./wire/reader.js";
export { MAX_SHORT_STRING_BYTES, Writer } from "./wire/writer.js";
export { describeResource, type ErrorCode, hasCode, WarrenError } from "./errors.js";
export type { Field, FieldTable } from "./wire/field.js";
