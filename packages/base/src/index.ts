export { borrowMemory, freeMemory, giveBackMemory, LARGEST_UNPOOLED_BYTES } from "./body-memory.js";
export { asWarrenError, describeResource, type ErrorCode, hasCode, WarrenError } from "./errors.js";
export { type Logger, silentLogger, warnUnlessClosed } from "./logger.js";
export { randomToken } from "./random.js";
export { VERSION } from "./version.js";
