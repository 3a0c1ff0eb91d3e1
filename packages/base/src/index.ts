export { borrowMemory, freeMemory, giveBackMemory, LARGEST_UNPOOLED_BYTES } from "./body-memory.js";
export { asWarrenError, describeResource, type ErrorCode, hasCode, WarrenError } from "./errors.js";
export { type Logger, silentLogger, warnUnlessClosed } from "./logger.js";
export {
  faultOf,
  MAX_TIMER_MS,
  type OptionKey,
  type OptionValue,
  QUEUE_OPTIONS,
  type QueueOption,
  type QueueType,
  STREAM_OPTIONS,
} from "./queue-options.js";
export {
  DEFAULT_RETRY,
  type ExchangeType,
  type QueueStatistics,
  type RetryPolicy,
  type Verdict,
} from "./queue-types.js";
export { randomToken } from "./random.js";
export { forEachInTurns, mapInBatches, mapInTurns, sortInTurns, takeTurns } from "./turns.js";
export { RABBITMQ_VERSION, VERSION } from "./version.js";
