// Importing this loads neither BullMQ nor the cron parser.

export { MAX_PAYLOAD_BYTES, type ScheduleInput, type ScheduleRow, Schedules } from "@warrenmq/admin/schedules";
export { type BridgeInput, type BridgeRow, Bridges } from "./bridges/bridges.js";
export { startBullMq } from "./supervisor.js";
