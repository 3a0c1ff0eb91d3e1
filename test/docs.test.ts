// Runs the samples in README.md and docs/.
//
// - A ts or js block that imports "warrenmq" at its top is a whole program. It is run with WARREN_URL set to a new
//   Redis, and a ts one is type-checked first.
// - A python block that imports pika is run with AMQP_URL set to a new vhost.
// - A text block right after a program is its output.
// - The sh blocks of a page that hold only mqctl commands are run in order on one new Redis. Each command must succeed,
//   or fail only for lack of a queue or the like that the reader is taken to have.
import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { mkdir, mkdtemp, rm, symlink, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { startRedis, startWarren, type Warren } from "@warrenmq/testkit";
import { afterAll, beforeAll, describe, test } from "vitest";
import { launch, list, mqctl } from "./examples/programs.js";

const ROOT = join(import.meta.dirname, "..");
const run = promisify(execFile);

const FENCE = /^( *)```(\w*)[^\n]*\n([\s\S]*?)^\1```$/gm;
const IMPORTS_WARREN = /^(?:\s*(?:\/\/.*|import [^;]*;)\n)*?\s*import [^;]*from "warrenmq"/;
const IMPORTS_PIKA = /^import (?:\w+, )*pika\b/m;
/** Files, variables, placeholders and other servers, which only the reader has. */
const NEEDS_THE_READER = /:\/\/|--url|migrate_from|(?:im|ex)port_definitions|\.\.\.|[$<>|&;`]|\b[A-Z]{3,}\b/;
const LACKS_SOMETHING = /no (?:queue|exchange|message|schedule|bridge) |not found|does not exist|No queue took/;

function blocksOf(page: string) {
  const text = readFileSync(join(ROOT, page), "utf8");
  const fences = [...text.matchAll(FENCE)];
  const codeOf = ([, indent, , code]: RegExpExecArray) => String(code).replace(new RegExp(`^${indent}`, "gm"), "");
  return fences.map((fence, index) => {
    const next = fences[index + 1];
    const hasOutput = next?.[2] === "text" && text.slice(fence.index + fence[0].length, next.index).trim() === "";
    const place = `${page}:${text.slice(0, fence.index).split("\n").length}`;
    const id = place.replace(/\W/g, "_");
    return { page, place, id, language: fence[2], code: codeOf(fence), output: hasOutput ? codeOf(next) : undefined };
  });
}

function isRunnableShell({ language, code }: { language?: string; code: string }) {
  const bare = code.replace(/'[^']*'|#.*/g, "").replaceAll("\\\n", "");
  const commands = bare.split("\n").filter((line) => line.trim());
  const isMqctl = commands.every((line) => /^(npx )?mqctl /.test(line));
  return language === "sh" && isMqctl && !NEEDS_THE_READER.test(bare) && !code.includes("://");
}

/** Lets the shell do the quoting, with a mqctl that only prints its arguments. */
async function commandsIn(script: string) {
  const { stdout } = await run("sh", [
    "-c",
    `npx() { "$@"; }; mqctl() { printf '%s\\0' "$@"; printf '\\1'; }\n${script}`,
  ]);
  return stdout
    .split("\x01")
    .slice(0, -1)
    .map((command) => command.split("\0").slice(0, -1));
}

const pages = ["README.md", ...readdirSync(join(ROOT, "docs"), { recursive: true }).map((name) => `docs/${name}`)];
const blocks = pages.filter((page) => page.endsWith(".md") && existsSync(join(ROOT, page))).flatMap(blocksOf);
const nodeSamples = blocks.filter(({ language, code }) => /^[tj]s$/.test(language ?? "") && IMPORTS_WARREN.test(code));
const pythonSamples = blocks.filter(({ language, code }) => language === "python" && IMPORTS_PIKA.test(code));
const shellSamples = blocks.filter(isRunnableShell);

let directory: string;
let samples: string;
let typeErrors = "";
let warren: Warren;

async function compile() {
  directory = await mkdtemp(join(tmpdir(), "warren-docs-"));
  samples = join(directory, "samples");
  await mkdir(join(samples, "node_modules"), { recursive: true });
  await symlink(join(ROOT, "node_modules"), join(directory, "node_modules"));
  await symlink(ROOT, join(samples, "node_modules/warrenmq"));
  await writeFile(join(samples, "package.json"), JSON.stringify({ type: "module" }));
  const compilerOptions = { strict: true, module: "nodenext", target: "esnext", types: ["node"], skipLibCheck: true };
  await writeFile(join(samples, "tsconfig.json"), JSON.stringify({ compilerOptions }));
  for (const { id, language, code } of nodeSamples) await writeFile(join(samples, `${id}.${language}`), code);
  for (const { id, code } of pythonSamples) await writeFile(join(samples, `${id}.py`), code);
  if (!nodeSamples.some(({ language }) => language === "ts")) return;
  await run(join(ROOT, "node_modules/.bin/tsc"), ["--pretty", "false"], { cwd: samples }).catch((error) => {
    typeErrors = error.stdout || error.message;
  });
}

beforeAll(async () => {
  [warren] = await Promise.all([startWarren(), compile()]);
});
afterAll(async () => {
  await warren.stop();
  await rm(directory, { recursive: true });
});

describe.concurrent("the docs", { timeout: 60_000 }, () => {
  test("have samples of each kind, and the TypeScript ones compile", ({ expect }) => {
    expect([nodeSamples, pythonSamples, shellSamples].map(({ length }) => length)).not.toContain(0);
    expect(typeErrors).toBe("");
  });

  test.for(nodeSamples)("$place runs with the SDK", async ({ id, code, output }, { expect, onTestFinished }) => {
    expect(code, "a sample takes its Redis from WARREN_URL").not.toMatch(/connect\(\s*["'`]/);
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const program = launch(join(samples, `${id}.js`), [], { WARREN_URL: redis.url });
    onTestFinished(() => program.kill());
    const lines = await program.output();
    if (output !== undefined) expect(lines.join("\n")).toBe(output.trimEnd());
  });

  test.for(pythonSamples)("$place runs with pika", async ({ id, code, output }, { expect, onTestFinished }) => {
    expect(code, "a sample takes its server from AMQP_URL").toContain("AMQP_URL");
    await list(warren.redisUrl, "add_vhost", id);
    await list(warren.redisUrl, "set_permissions", "-p", id, "guest", ".*", ".*", ".*");
    const program = launch(join(samples, `${id}.py`), [], { AMQP_URL: `${warren.amqpUrl}/${id}` });
    onTestFinished(() => program.kill());
    const lines = await program.output();
    if (output !== undefined) expect(lines.join("\n")).toBe(output.trimEnd());
  });

  test.for([...new Set(shellSamples.map(({ page }) => page))])(
    "the mqctl commands of %s run",
    async (page, { expect, onTestFinished }) => {
      const redis = await startRedis();
      onTestFinished(() => redis.stop());
      for (const { place, code } of shellSamples.filter((sample) => sample.page === page)) {
        for (const args of await commandsIn(code)) {
          const { status, stderr } = await mqctl(redis.url, ...args);
          if (status !== 0) expect(stderr, `${place}: mqctl ${args.join(" ")}`).toMatch(LACKS_SOMETHING);
        }
      }
    },
  );
});
