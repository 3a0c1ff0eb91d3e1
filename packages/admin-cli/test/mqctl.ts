import { Readable } from "node:stream";
import { expect } from "vitest";
import { runMqctl } from "../dist/index.js";

/** Runs mqctl in this process, against the Redis that `url` names when it is called. */
export function mqctlFor(url: () => string) {
  async function run(args: string[], input: string | Buffer = "", onInterrupt?) {
    const result = { code: 0, out: "", err: "" };
    const streams = {
      stdin: Readable.from([Buffer.from(input)]),
      stdout: { write: (text) => (result.out += text) },
      stderr: { write: (text) => (result.err += text) },
    };
    result.code = await runMqctl(["--url", url(), ...args], streams, onInterrupt);
    return result;
  }

  /** For a command that must succeed. */
  async function ok(...args: string[]) {
    const { code, out, err } = await run(args);
    expect(code, `${args.join(" ")}: ${err}`).toBe(0);
    return out;
  }

  return { run, ok, json: async (...args: string[]) => JSON.parse(await ok("--formatter", "json", ...args)) };
}
