export { type ErrorCode, type Logger, type QueueStatistics, WarrenError } from "@warrenmq/base";
export type { CallOptions } from "./calls/client.js";
export type { ProcedureHandler, ServeOptions } from "./calls/server.js";
export { type ConnectOptions, connect } from "./connect.js";
export type { Connection } from "./connection.js";
export type { BatchHandler } from "./consuming/batches.js";
export type { Consumer } from "./consuming/consumer.js";
export type { Handler } from "./consuming/handlers.js";
export type { BatchOptions, CloseOptions, ConsumeOptions } from "./consuming/settings.js";
export {
  type Arrival,
  type Binding,
  type BindingOptions,
  defineExchange,
  type Exchange,
  type ExchangeOptions,
} from "./contracts/exchange.js";
export { defineProcedure, type Procedure, type ProcedureOptions } from "./contracts/procedure.js";
export { defineQueue, type Queue, type QueueOptions } from "./contracts/queue.js";
export type { RetryOptions } from "./contracts/retry.js";
export type { Schema } from "./contracts/schema.js";
export { DeadLetter, Postpone, RemoteError } from "./errors.js";
export type { Health, HealthOptions } from "./health.js";
export type { HandlerContext, Message, MessageIn } from "./messages/message.js";
export type { MessageProperties, PublishOptions, SendOptions } from "./messages/properties.js";
export { type OutboxOptions, outbox } from "./outbox/outbox.js";
export type { Relay, RelayOptions } from "./outbox/relay.js";
export { OUTBOX_SQL, type SqlClient } from "./outbox/table.js";
export type { Publisher } from "./publisher.js";
export type { Schedule, ScheduleOptions } from "./schedules.js";
export type { PublishResult } from "./sender.js";
export type { Status } from "./status.js";
