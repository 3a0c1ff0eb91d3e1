export { Broker, type BrokerOptions, DEFAULT_URL } from "./broker.js";
export { Catalog } from "./catalog/catalog.js";
export { Definitions } from "./catalog/definitions.js";
export { Draft } from "./catalog/draft.js";
export { EncodedMessage, MAX_BODY_BYTES } from "./message/encoded-message.js";
export { LARGEST_INLINE_BODY_BYTES, type Message, StoredMessage } from "./message/envelope.js";
export type {
  Binding,
  ExchangeDefinition,
  ExchangeType,
  Policy,
  QueueDefinition,
  QueueSettings,
  RetryPolicy,
} from "./model/definitions.js";
export { Inbox, type Receiver } from "./partitions/inbox.js";
export type { PublishOutcome } from "./publishing/publication.js";
export { MAX_PUBLISH_TIMEOUT_MS, Publisher } from "./publishing/publisher.js";
export type { LostMessages } from "./queues/admin-operations.js";
export type {
  ConsumerOperations,
  ReadAheadTerms,
  Refusal,
  Settlement,
  Settlements,
  Verdict,
} from "./queues/consumer-operations.js";
export { type DeliveryBatch, QueuedMessage } from "./queues/delivery-batch.js";
export type { QueueStatistics } from "./queues/inspect-operations.js";
export { OperationError } from "./queues/operations.js";
export { encodeAcks } from "./queues/pack-members.js";
export { listPending } from "./queues/pending.js";
export { TopicMatcher } from "./routing/topic.js";
export { type Trace, traceRoute } from "./routing/trace.js";
export {
  alternateOf,
  assertSameExchange,
  checkBinding,
  checkExchange,
  EXCHANGE_TYPES,
  routingTypeOf,
} from "./rules/exchange-arguments.js";
export { checkPattern, compilePattern } from "./rules/pattern.js";
export { checkOperatorPolicy, checkPolicy, effectivePolicy, policyFor, policyOption } from "./rules/policies.js";
export { assertSameQueue, checkQueue, optionsInForce, queueTypeOf } from "./rules/queue-arguments.js";
export { MOST_HELD_WITH_READ_AHEAD, ProgressLog } from "./session/progress-log.js";
export type { SessionDescription } from "./session/registry.js";
export { isReplyAddress, REPLY_TO, type ReplyAddress } from "./session/replies.js";
export type { StallWatch } from "./session/stall-watch.js";
export { BODY_SIZE_BOUNDS, EVENT, type Traffic, type TrafficEvent } from "./traffic.js";
export { fallbackQueueOf } from "./upkeep/addressing.js";
export type { ConsumerState, PeekedMessage, QueueHealth } from "./vhost/contents.js";
export { checkNotDefault, cleanName } from "./vhost/guards.js";
export { countUnheld, type DeclaredQueue, type QueueLocation } from "./vhost/queues.js";
export type { TransferResult } from "./vhost/transfer.js";
export { Vhost } from "./vhost/vhost.js";
export { VHOSTS, type VhostRecord, withDefaultType } from "./vhost/vhost-rules.js";
export { BUILT_IN_EXCHANGES } from "./vhost/vhosts.js";
