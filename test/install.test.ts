import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { cp, glob, mkdtemp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { type Deployment, startRedis, startWarren } from "@warrenmq/testkit";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { list } from "./examples/programs.js";

/** What toolchains/worker.ts prints. */
const WORKED = "hello on attempt 2, then unroutable";

const checkout = join(import.meta.dirname, "..");
const tool = (name) => join(checkout, "node_modules/.bin", name);
const scratch = await mkdtemp(join(tmpdir(), "warren-install-"));
afterAll(() => rm(scratch, { recursive: true, force: true }));

// What `npm test` puts in the environment would point the inner npm, and PATH, back at the checkout.
const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("npm_"))),
  PATH: process.env.PATH?.split(":")
    .filter((directory) => !directory.includes("node_modules"))
    .join(":"),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  // The clone is built from the same sources, so the checkout's build cache holds its outputs.
  TURBO_CACHE_DIR: join(checkout, ".turbo", "cache"),
};

async function run(cwd, program, ...args) {
  const done = promisify(execFile)(program, args, { cwd, env, maxBuffer: 2 ** 26 });
  const { stdout } = await done.catch((error) => Promise.reject(new Error(`${error.message}${error.stdout}`)));
  return stdout.trim();
}

async function tarball() {
  const name = await run(checkout, "npm", "pack", "--ignore-scripts", "--silent", "--pack-destination", scratch);
  return join(scratch, name.split("\n").at(-1));
}

/** A repository of the files as they are now, committed or not. */
async function gitUrl() {
  const repository = join(scratch, "warrenmq.git");
  await run(scratch, "git", "init", "--bare", repository);
  const git = (...args) => run(checkout, "git", "--git-dir", repository, "--work-tree", ".", ...args);
  await git("add", "--all");
  await git(
    "-c",
    "user.name=test",
    "-c",
    "user.email=test@example.com",
    "commit",
    "--no-gpg-sign",
    "--message",
    "test",
  );
  return `git+${pathToFileURL(repository)}`;
}

async function install(source) {
  const project = join(scratch, source.name);
  await cp(join(import.meta.dirname, "toolchains"), project, { recursive: true });
  await writeFile(join(project, "package.json"), "{}");
  await run(project, "npm", "install", await source());
  return project;
}

const projects = new Map();
const installedFrom = (source) => projects.getOrInsertComputed(source, install);

test.concurrent.for([
  { from: "a tarball", source: tarball },
  { from: "a git URL", source: gitUrl },
])("installed from $from, the commands run and the SDK imports", { timeout: 400_000 }, async ({ source }) => {
  const project = await installedFrom(source);
  // npm packs a workspace's own node_modules into packages/, out of its reach. Hoist whatever shows up there.
  expect(await readdir(join(project, "node_modules/warrenmq"))).not.toContain("packages");

  const warren = await startWarren({ command: [join(project, "node_modules/.bin/warren")] });
  try {
    expect(await run(project, process.execPath, "worker.ts", warren.redisUrl, "installed")).toBe(WORKED);
    const listing = await run(project, "node_modules/.bin/mqctl", "--url", warren.redisUrl, "-s", "list_queues");
    expect(listing).toBe("installed\t0");

    const page = await (await fetch(warren.httpUrl)).text();
    const script = await fetch(new URL(/<script[^>]*type="module"[^>]*src="([^"]+)"/.exec(page)[1], warren.httpUrl));
    expect(script.headers.get("content-type")).toContain("javascript");
  } finally {
    expect(await warren.stop()).toBe(0);
  }
});

describe("the installed package", { timeout: 120_000 }, () => {
  let project: string;
  let redis: Deployment;
  beforeAll(async () => {
    [project, redis] = await Promise.all([installedFrom(tarball), startRedis()]);
    // Matching a pattern like this one takes a library that is loaded late.
    await list(redis.url, "set_policy", "long", "^(\\w+-?)+$", '{"max-length": 1000}');
  }, 400_000);
  afterAll(() => redis.stop());

  test.for(["esm", "cjs"])("runs bundled by esbuild as %s, with no node_modules", async (format) => {
    const bundle = join(scratch, format, format === "esm" ? "worker.mjs" : "worker.cjs");
    const entryPoints = [join(project, "worker.ts")];
    const { warnings } = await build({
      entryPoints,
      outfile: bundle,
      format,
      platform: "node",
      bundle: true,
      minify: true,
    });
    expect(warnings).toEqual([]);
    expect((await stat(bundle)).size).toBeLessThan(1_500_000);
    expect(await run(scratch, process.execPath, bundle, redis.url, format)).toBe(WORKED);
  });

  test.for(["commonjs", "nodenext"])("runs compiled by TypeScript as %s", async (module) => {
    // Under nodenext, the extension picks `import` or `require`.
    const copies = module === "nodenext" ? ["worker.mts", "worker.cts"] : [];
    for (const copy of copies) await cp(join(project, "worker.ts"), join(project, copy));
    const types = ["--typeRoots", join(checkout, "node_modules/@types"), "--types", "node"];
    const sources = copies.length > 0 ? copies : ["worker.ts"];
    await run(project, tool("tsc"), "--strict", "--module", module, "--outDir", module, ...types, ...sources);
    for (const source of sources) {
      const program = join(module, source.replace(/ts$/, "js"));
      expect(await run(project, process.execPath, program, redis.url, source)).toBe(WORKED);
    }
  });

  test.for([
    ["jest", "--runInBand", "--cacheDirectory", join(scratch, "jest")],
    ["vitest", "run", "--globals"],
  ])("runs under %s", async ([runner, ...args]) => {
    const report = join(project, `${runner}.json`);
    const json = runner === "jest" ? "--json" : "--reporter=json";
    await run(project, tool(runner), ...args, json, `--outputFile=${report}`, `${runner}.test`);
    expect(JSON.parse(await readFile(report, "utf8"))).toMatchObject({ success: true, numPassedTests: 1 });
  });

  test("holds whatever its pages link to", async () => {
    const root = join(project, "node_modules/warrenmq");
    const pages = await Array.fromAsync(glob(["*.md", "docs/**/*.md"], { cwd: root }));
    const targets = [];
    for (const page of pages) {
      const links = (await readFile(join(root, page), "utf8")).matchAll(/\]\((?!https?:)([^)#\s]+)/g);
      targets.push(...links.map(([, target]) => join(root, page, "..", target)));
    }
    expect(targets).toContain(join(root, "docs/sdk.md"));
    expect(targets.filter((target) => !existsSync(target))).toEqual([]);
  });
});
