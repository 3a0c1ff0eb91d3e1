import { execFile } from "node:child_process";
import { chmod, readdir, readFile, stat, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { freePort, startWarren } from "@warrenmq/testkit";
import { expect, test } from "vitest";
import { redisCli, start, stoppedAfterTest, temporaryDirectory } from "./support.js";

const entry = (name) => fileURLToPath(new URL(`../../../entry/${name}`, import.meta.url));
const node = async (HOME, ...args) =>
  (await promisify(execFile)(process.execPath, args, { cwd: "/", env: { HOME } })).stdout;

test("Redis needs a password, which the same account's SDK and mqctl find from anywhere", async () => {
  const home = await temporaryDirectory();
  const warren = await start({ env: { WARREN_HOME: join(home, ".warren") } });
  const { port, password } = new URL(warren.redisUrl);
  const url = `redis://127.0.0.1:${port}`;
  expect(redisCli(url, "PING")).toContain("NOAUTH");
  expect((await stat(join(home, `.warren/redis-${port}.password`))).mode & 0o777).toBe(0o600);
  expect(JSON.stringify(warren.log)).not.toContain(password);

  const program = `const broker = await (await import(process.argv[1])).connect("redis://localhost:${port}");
    await broker.declareQueue("found"); await broker.close();`;
  await node(home, "--input-type=module", "-e", program, entry("sdk.js"));
  const listQueues = [entry("mqctl.js"), "--url", url, "list_queues"];
  expect(await node(home, ...listQueues)).toContain("found");
  await expect(node(await temporaryDirectory(), ...listQueues)).rejects.toThrow(/needs a login.*\.warren/);

  await warren.stop();
  expect(await readdir(join(home, ".warren"))).toEqual([]);
});

test("a chosen password is kept through restarts and a rival on its port, and must be private", async () => {
  const [WARREN_HOME, port] = [await temporaryDirectory(), await freePort()];
  const options = { env: { WARREN_HOME }, args: ["--redis-port", String(port)] };
  const file = join(WARREN_HOME, `redis-${port}.password`);
  await writeFile(file, "p@ss/word\r\n");
  await chmod(file, 0o644);
  await expect(startWarren(options)).rejects.toThrow(`${file} (other accounts can open it`);
  await chmod(file, 0o600);

  const warren = await start(options);
  await expect(startWarren(options)).rejects.toThrow("already in use");
  await stoppedAfterTest(await warren.restart()).stop();
  expect(await readFile(file, "utf8")).toBe("p@ss/word\r\n");
});
