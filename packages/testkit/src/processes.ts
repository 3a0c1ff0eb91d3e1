import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import type { Socket } from "node:net";

/** Kills `child` when this process ends, even by kill -9: a shell waits for our end of its pipe to close. */
export function killWithParent(child: ChildProcess): void {
  if (child.pid === undefined) return;
  const guard = spawn("sh", ["-c", 'read _ || kill -9 "$0"', String(child.pid)], {
    stdio: ["pipe", "ignore", "ignore"],
    detached: true,
  });
  guard.unref();
  (guard.stdin as Socket).unref();
  child.once("exit", () => guard.kill("SIGKILL"));
}

export function isRunning(child: ChildProcess): boolean {
  return child.pid !== undefined && child.exitCode === null && child.signalCode === null;
}

/** Stops `child`. On a busy machine it can answer for a moment after the signal, so on Linux this waits until it cannot. */
export function freezeProcess(child: ChildProcess): void {
  if (!child.kill("SIGSTOP") || process.platform !== "linux") return;
  while (!/\) [TtZ] /.test(readFileSync(`/proc/${child.pid}/stat`, "utf8")));
}

/** Signals `child` and waits until it is gone. */
export async function endProcess(child: ChildProcess, signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
  if (!isRunning(child)) return;
  const exited = once(child, "exit");
  child.kill(signal);
  child.kill("SIGCONT");
  await exited;
}
