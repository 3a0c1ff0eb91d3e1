import type { SpawnOptions } from "node:child_process";
import { spawn } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { endProcess, eventually, isRunning, killWithParent, type SlowDisk } from "@warrenmq/testkit";
import type { Redis } from "ioredis";

export interface RunningBroker {
  readonly url: string;
  /** Warren's second door. */
  readonly redisUrl?: string;
  readonly version: string;
  /** These and their descendants are the broker. None for one that was given by URL. */
  readonly pids: readonly number[];
  /** Warren's Redis, to ask about memory and scripts. */
  readonly redis?: Redis;
  readonly httpUrl?: string;
  /** Missing where its fsyncs cannot be slowed. */
  readonly disk?: SlowDisk;
  stop(): Promise<void>;
}

export type WarrenBroker = RunningBroker & Required<Pick<RunningBroker, "redis" | "redisUrl" | "httpUrl">>;

export const isWarrenBroker = (broker: RunningBroker): broker is WarrenBroker => broker.redisUrl !== undefined;

/** A peer that is not installed. It is left out of the run, and the report says so. */
export class MissingPeer extends Error {}

export interface PeerLaunch {
  readonly program: string;
  /** What to say if there is no such program. */
  readonly missing: string;
  prepare(directory: string): Promise<{ args: string[]; env?: SpawnOptions["env"] }>;
  /** Rejects until the peer serves. */
  version(): Promise<string>;
}

const START_TIMEOUT_MS = 90_000;

/** Runs a peer with its files in a new directory, beside Warren's and so on the same disk. */
export async function launchPeer(peer: PeerLaunch): Promise<Omit<RunningBroker, "url">> {
  const directory = await mkdtemp(join(tmpdir(), "warren-bench-"));
  const { args, env } = await peer.prepare(directory);
  const child = spawn(peer.program, args, { cwd: directory, env: { ...process.env, ...env }, detached: true });
  killWithParent(child);
  let output = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.on("data", (chunk) => {
      output = `${output}${chunk}`.slice(-2000);
    });
  }
  const stop = async (): Promise<void> => {
    // The whole group, since RabbitMQ's command is a script in front of the real process.
    if (isRunning(child)) process.kill(-Number(child.pid), "SIGKILL");
    await endProcess(child);
    await rm(directory, { recursive: true, force: true, maxRetries: 10 });
  };

  const failed = new Promise<never>((_, reject) => {
    child.once("error", () => reject(new MissingPeer(peer.missing)));
    child.once("exit", () => reject(new Error(`${peer.program} ended: ${output}`)));
  });
  try {
    const serving = eventually(() => (isRunning(child) ? peer.version() : failed.catch(String)), {
      timeoutMs: START_TIMEOUT_MS,
      intervalMs: 100,
    });
    return { version: await Promise.race([failed, serving]), pids: [Number(child.pid)], stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** A peer that someone else runs. */
export async function joinPeer(url: string, version: (url: string) => Promise<string>): Promise<RunningBroker> {
  return { url, version: await version(url), pids: [], async stop() {} };
}
