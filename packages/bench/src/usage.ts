// CPU time and memory of other processes, from Linux's /proc. Elsewhere there are no figures.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { sum } from "./statistics.js";

/** /proc counts in hundredths of a second on every architecture that Node runs on. */
const TICK_US = 10_000;
const SAMPLE_INTERVAL_MS = 100;

export const canMeasureUsage = existsSync("/proc/self/stat");

/** A process can end at any moment. */
function readProc(pid: number, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, "utf8");
  } catch {
    return "";
  }
}

/** The fields of `stat` from the state on: the name before it may hold spaces. */
const statOf = (pid: number): number[] =>
  readProc(pid, "stat")
    .replace(/^.*\) /s, "")
    .split(" ")
    .map(Number);

export function withDescendants(roots: readonly number[]): number[] {
  if (!canMeasureUsage) return [];
  const all = readdirSync("/proc").map(Number).filter(Number.isInteger);
  const parents = all.map((pid) => statOf(pid)[1]);
  const family = new Set(roots);
  for (const member of family) for (const [at, pid] of all.entries()) if (parents[at] === member) family.add(pid);
  return [...family];
}

/** User and system time, with that of its finished children, such as Redis's log rewrites. */
const cpuUsOf = (pid: number): number => sum(statOf(pid).slice(11, 15)) * TICK_US;

export const residentBytesOf = (pid: number): number =>
  Number(/VmRSS:\s*(\d+)/.exec(readProc(pid, "status"))?.[1] ?? 0) * 1024;

export interface Usage {
  /** For each process, in the order given. */
  readonly cpuUs: readonly number[];
  readonly peakBytes: number;
}

/** Watches processes until the returned function is called. */
export function watchUsage(pids: readonly number[]): () => Usage {
  const before = pids.map(cpuUsOf);
  let peakBytes = 0;
  const sample = (): void => {
    peakBytes = Math.max(peakBytes, sum(pids.map(residentBytesOf)));
  };
  const timer = setInterval(sample, SAMPLE_INTERVAL_MS).unref();
  return () => {
    clearInterval(timer);
    sample();
    // One that has ended is counted in its parent.
    return { cpuUs: pids.map((pid, at) => cpuUsOf(pid) - (before[at] ?? 0)), peakBytes };
  };
}
