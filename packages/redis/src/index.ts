export type { Listening } from "./channels.js";
export { type Alarm, type Durability, type Link, type NodeReport, RedisClient, type RunOptions } from "./client.js";

export { DISK_ALARM_KEY } from "./disk.js";
export { type IoredisClient, openIoredis } from "./ioredis-client.js";
export { passwordFile, readPasswordFile } from "./password-file.js";
export { parseInfo } from "./replies.js";

export { defineScript, type Script } from "./script.js";
export { SLOT_COUNT, slotOf } from "./slots.js";
export { addressOf, describeUrl, parseRedisUrl, type Target } from "./url.js";
