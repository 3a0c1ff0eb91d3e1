// The definitions of schedules, and what bridges share with them. The bullmq package carries both out.
export { invalid } from "../checks.js";
export { checkExchange, checkLength, type Named, Registry } from "../registry.js";
export {
  MAX_PAYLOAD_BYTES,
  messageOf,
  PREFIX,
  type Schedule,
  type ScheduleInput,
  type ScheduleRow,
  Schedules,
  TICKS,
} from "./schedules.js";
export { nextTick } from "./timing.js";
