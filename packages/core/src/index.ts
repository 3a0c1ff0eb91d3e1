export { AccessControl, hasRole, isLoopback, type Role } from "./admin/access-control.js";
export { Admin, type ProcessRow, type Status } from "./admin/admin.js";
export { checkConnectionLimits, reportClients } from "./admin/clients.js";
export { MAX_DEFINITIONS_BYTES, parseDefinitionsFile } from "./admin/definitions/file.js";
export type { ImportReport } from "./admin/definitions/import.js";
export { examine, findOutages } from "./admin/doctor.js";
export { payloadToJson, propertiesFromJson, propertiesToJson, tableToJson } from "./admin/json.js";
export { hashPassword } from "./admin/passwords.js";
export { UnknownUserError } from "./admin/records.js";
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
export type { RouteTrace } from "./admin/topology.js";
export type { UserChanges } from "./admin/users.js";
export { VERSION } from "./admin/version.js";
export type { PermissionKind, VhostAccess } from "./admin/vhost-access.js";
export type { VhostChanges } from "./admin/vhosts.js";
export { Broker, type BrokerOptions, DEFAULT_URL } from "./broker.js";
export type { Catalog } from "./catalog/catalog.js";
export type { Draft } from "./catalog/draft.js";
export { asWarrenError, describeResource, type ErrorCode, hasCode, WarrenError } from "./errors.js";
export { type Logger, silentLogger, warnUnlessClosed } from "./logger.js";
export { borrowMemory, freeMemory, giveBackMemory } from "./message/body-memory.js";
export { LARGEST_INLINE_BODY_BYTES, type Message, StoredMessage } from "./message/envelope.js";
export { MAX_BODY_BYTES, MAX_TIMER_MS, Parcel } from "./message/parcel.js";
export type {
  Binding,
  ExchangeDefinition,
  ExchangeType,
  Policy,
  QueueDefinition,
  QueueSettings,
  RetryPolicy,
} from "./model/definitions.js";
export type { PublishOutcome } from "./publishing/publication.js";
export { MAX_PUBLISH_TIMEOUT_MS, type Publisher } from "./publishing/publisher.js";
export type {
  ConsumerOperations,
  PendingCursor,
  Refusal,
  Settlement,
  Settlements,
  Verdict,
} from "./queues/consumer-operations.js";
export type { Frame, QueuedMessage } from "./queues/frames.js";
export type { Inbox, Receiver } from "./queues/inbox.js";
export type { QueueStatistics } from "./queues/inspect-operations.js";
export { randomToken } from "./random.js";
export { slotOf } from "./redis/slots.js";
export type { Alarm, Durability, NodeReport } from "./redis/store.js";
export { addressOf, parseRedisUrl, type Target } from "./redis/url.js";
export { TopicMatcher } from "./routing/topic.js";
export { compilePattern } from "./rules/pattern.js";
export { queueTypeOf } from "./rules/queue-arguments.js";
export { isReplyAddress, REPLY_TO, type ReplyAddress } from "./session/replies.js";
export type { ConsumerState, PeekedMessage } from "./vhost/contents.js";
export type { DeclaredQueue, QueueLocation } from "./vhost/queues.js";
export type { Vhost } from "./vhost/vhost.js";
export type { Field, FieldTable } from "./wire/field.js";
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
