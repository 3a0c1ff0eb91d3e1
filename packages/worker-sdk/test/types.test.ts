import { spawnSync } from "node:child_process";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";

const project = dirname(fileURLToPath(new URL("./fixtures/contracts.ts", import.meta.url)));

it("compiles what a contract allows, and nothing else", () => {
  const { stdout, status } = spawnSync("npx", ["tsc", "-p", project], { encoding: "utf8" });
  expect({ stdout, status }).toEqual({ stdout: "", status: 0 });
});
