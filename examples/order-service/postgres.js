// Runs a throwaway Postgres until it is signalled, and prints its URL. Only a socket in a private directory leads to it.
import { execFileSync, spawn } from "node:child_process";
import { chownSync, globSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

// Debian keeps the server's programs off the PATH.
const env = { PATH: [process.env.PATH, ...globSync("/usr/lib/postgresql/*/bin")].join(":"), LC_ALL: "C" };
const directory = mkdtempSync(join(tmpdir(), "warren-postgres-"));
process.once("exit", () => rmSync(directory, { recursive: true, force: true }));

// Postgres refuses to run as root.
const NOBODY = 65_534;
const account = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
if (account.uid) chownSync(directory, NOBODY, NOBODY);
const options = { env, cwd: directory, ...account };

execFileSync("initdb", ["--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "data"], options);
const server = spawn("postgres", ["-D", "data", "-k", directory, "-h", "", "-F"], { ...options, detached: true });
createInterface({ input: server.stderr }).on("line", (line) => {
  if (line.includes("ready to accept"))
    console.log(`ready at postgres://postgres@${encodeURIComponent(directory)}/postgres`);
  else if (/FATAL|PANIC/.test(line)) console.error(line);
});
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, () => server.kill("SIGINT"));
