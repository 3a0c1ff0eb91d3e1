// Importing this loads neither BullMQ nor the cron parser.
export { type BridgeInput, type BridgeRow, Bridges } from "./bridges/bridges.js";
export { startBullMq } from "./runner.js";
export { MAX_PAYLOAD_BYTES, type ScheduleInput, type ScheduleRow, Schedules } from "./schedules/schedules.js";
