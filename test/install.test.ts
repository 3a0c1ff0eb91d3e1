import { execFile } from "node:child_process";
import { mkdir, mkdtemp, readdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { startWarren } from "@warrenmq/testkit";
import { afterAll, expect, test } from "vitest";

const checkout = join(import.meta.dirname, "..");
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

const PROGRAM = `
async function main(url: string) {
  const broker = await sdk.connect(url);
  const queue = sdk.defineQueue("installed");
  await broker.declare(queue);
  await broker.send(queue, "hello");
  await broker.close();
}
// @ts-expect-error With no types, this would compile.
sdk.noSuchExport;
void main(String(process.argv[2]));
`;

/** Fails the import of any package that only the server, mqctl or the bridge needs. */
const SDK_ONLY_HOOKS = `
export function resolve(specifier, context, next) {
  if (/^(@warrenmq\\/(?!base|wire|redis|core|worker-sdk)|@?fastify|pino|bullmq|commander|zod|@prometheus-io|amqplib)/.test(specifier)) {
    throw new Error("the SDK loaded " + specifier);
  }
  return next(specifier, context);
}`;

const SDK_ONLY = `
import { register } from "node:module";
register("./hooks.mjs", import.meta.url);
await import("warrenmq");
`;

test.concurrent.for([
  { from: "a tarball", source: tarball },
  { from: "a git URL", source: gitUrl },
])("installed from $from, the commands run and the SDK imports", { timeout: 400_000 }, async ({ source }) => {
  const project = join(scratch, source.name);
  await mkdir(project);
  const files = {
    "package.json": "{}",
    "esm.mts": `import * as sdk from "warrenmq";${PROGRAM}`,
    "commonjs.cts": `import sdk = require("warrenmq");${PROGRAM}`,
    "hooks.mjs": SDK_ONLY_HOOKS,
    "sdk-only.mjs": SDK_ONLY,
  };
  for (const [name, text] of Object.entries(files)) await writeFile(join(project, name), text);
  await run(project, "npm", "install", await source());
  // npm packs a workspace's own node_modules into packages/, out of its reach. Hoist whatever shows up there.
  expect(await readdir(join(project, "node_modules/warrenmq"))).not.toContain("packages");

  const tools = join(checkout, "node_modules");
  const types = ["--typeRoots", join(tools, "@types"), "--types", "node"];
  await run(project, join(tools, ".bin/tsc"), "--strict", "--module", "nodenext", ...types, "esm.mts", "commonjs.cts");
  await run(project, process.execPath, "sdk-only.mjs");

  const warren = await startWarren({ command: [join(project, "node_modules/.bin/warren")] });
  try {
    for (const program of ["esm.mjs", "commonjs.cjs"]) await run(project, process.execPath, program, warren.redisUrl);
    const listing = await run(project, "node_modules/.bin/mqctl", "--url", warren.redisUrl, "-s", "list_queues");
    expect(listing).toBe("installed\t2");

    const page = await (await fetch(warren.httpUrl)).text();
    const script = await fetch(new URL(/<script[^>]*type="module"[^>]*src="([^"]+)"/.exec(page)[1], warren.httpUrl));
    expect(script.headers.get("content-type")).toContain("javascript");
  } finally {
    expect(await warren.stop()).toBe(0);
  }
});
