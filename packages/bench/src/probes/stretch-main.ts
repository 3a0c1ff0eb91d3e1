// Preloaded into a server. Answers each SIGUSR2 by writing, to the file in its own URL's query, the most CPU time in ms
// that the main thread has spent without returning to its event loop since the last. That holds on a busy machine too.
import { writeFileSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

function cpuMs(): number {
  const { user, system } = process.threadCpuUsage();
  return (user + system) / 1000;
}

if (isMainThread) {
  let [lastMs, longestMs] = [cpuMs(), 0];
  const look = (): void => {
    const nowMs = cpuMs();
    [lastMs, longestMs] = [nowMs, Math.max(longestMs, nowMs - lastMs)];
  };
  setInterval(look, 1).unref();
  process.on("SIGUSR2", () => {
    look();
    writeFileSync(String(new URL(import.meta.url).searchParams.get("file")), String(longestMs));
    longestMs = 0;
  });
}
