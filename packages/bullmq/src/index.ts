// Importing this loads neither BullMQ nor the cron parser.
export { type BridgeInput, type BridgeRow, Bridges } from "./bridges/bridges.js";
export { MAX_PAYLOAD_BYTES, type ScheduleInput, type ScheduleRow, Schedules } from "./schedules/schedules.js";
export { startBullMq } from "./supervisor.js";
