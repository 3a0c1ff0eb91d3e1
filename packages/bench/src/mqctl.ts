import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import type { WarrenBroker } from "./brokers/broker.js";

const MQCTL = fileURLToPath(new URL("../../../entry/mqctl.js", import.meta.url));

export async function mqctl({ redisUrl }: WarrenBroker, ...args: string[]): Promise<void> {
  await promisify(execFile)(process.execPath, [MQCTL, "--url", redisUrl, ...args], { maxBuffer: 2 ** 28 });
}
