import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { runMqctl } from "@warrenmq/admin-cli";
import { eventually, isRunning, killWithParent } from "@warrenmq/testkit";

const PYTHON = "/usr/bin/python3";

export type Program = ReturnType<typeof launch>;

/** Starts a Node or Python program, and gathers what it prints. */
export function launch(path: string, args: readonly string[], env: Record<string, string | undefined>) {
  const child = spawn(path.endsWith(".py") ? PYTHON : process.execPath, [path, ...args], {
    env: { ...process.env, FORCE_COLOR: undefined, PYTHONUNBUFFERED: "1", ...env },
    stdio: ["ignore", "pipe", "pipe"],
  });
  killWithParent(child);
  const lines: string[] = [];
  let stderr = "";
  createInterface({ input: child.stdout }).on("line", (line) => lines.push(line));
  child.stderr.on("data", (chunk) => {
    stderr += chunk;
  });
  const ended = new Promise((resolve) => child.once("close", (status, signal) => resolve(signal ?? status)));
  const transcript = () => `${path} ${args.join(" ")}\n${lines.join("\n")}\n${stderr}`;

  return {
    lines,
    /** Resolves with the lines once the program has exited with 0. */
    async output() {
      const status = await ended;
      if (status !== 0) throw new Error(`Ended with ${status}: ${transcript()}`);
      return lines;
    },
    /** Resolves with the first line that holds the text. */
    async prints(text: string) {
      const find = () => lines.find((line) => line.includes(text));
      await eventually(() => find() !== undefined || !isRunning(child), { timeoutMs: 40_000 }).catch(() => undefined);
      if (!isRunning(child)) await ended;
      const line = find();
      if (line === undefined) throw new Error(`Did not print "${text}": ${transcript()}`);
      return line;
    },
    async kill(signal: NodeJS.Signals = "SIGKILL") {
      child.kill(signal);
      await ended;
    },
  };
}

/** Runs mqctl in this process, which saves starting one for each look. */
export async function mqctl(url: string, ...args: string[]) {
  const output = { stdout: "", stderr: "" };
  const status = await runMqctl(["--url", url, ...args], {
    stdin: Readable.from([]),
    stdout: { write: (text) => (output.stdout += text) },
    stderr: { write: (text) => (output.stderr += text) },
  });
  return { status, ...output };
}

/** The rows of a listing, with spaces between the cells. */
export async function list(url: string, ...args: string[]) {
  const { status, stdout, stderr } = await mqctl(url, "--silent", ...args);
  if (status !== 0) throw new Error(stderr);
  return stdout.replaceAll("\t", " ").split("\n").filter(Boolean);
}
