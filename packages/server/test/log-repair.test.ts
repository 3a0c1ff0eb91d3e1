import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { silentLogger } from "@warrenmq/base";
import { expect, test } from "vitest";
import { repairLog } from "../dist/embedded/log-repair.js";
import { temporaryDirectory } from "./support.js";

const command = (...words) => `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join("")}`;
const [SELECT, MULTI, EXEC] = [command("SELECT", "0"), command("MULTI"), command("EXEC")];
const set = (value) => command("SET", "key", value);
const script = (...commands) => MULTI + commands.join("") + EXEC;

async function logOf(...files) {
  const directory = await temporaryDirectory();
  const path = (index) => join(directory, "appendonlydir", `appendonly.aof.${index + 1}.incr.aof`);
  await mkdir(join(directory, "appendonlydir"));
  const manifest = files.map((_, index) => `file appendonly.aof.${index + 1}.incr.aof seq ${index + 1} type i\n`);
  await writeFile(join(directory, "appendonlydir/appendonly.aof.manifest"), manifest.join(""));
  const write = (...texts) => Promise.all(texts.map((text, index) => writeFile(path(index), text, "latin1")));
  const read = () => Promise.all(files.map((_, index) => readFile(path(index), "latin1")));
  await write(...files);
  return { directory, write, read, repair: () => repairLog(directory, silentLogger).then(read) };
}

test("a log cut at any byte, with or without zeros behind, keeps exactly its whole writes", async () => {
  const writes = [SELECT, script(set("\0\0"), set("")), "#TS:17\r\n", set(`${MULTI}x`), script(SELECT, set("last"))];
  const whole = writes.join("");
  const ends = writes.map((_, index) => writes.slice(0, index + 1).join("").length);
  const log = await logOf("");
  for (let cut = 0; cut <= whole.length; cut++) {
    for (const zeros of [0, 600]) {
      await log.write(whole.slice(0, cut) + "\0".repeat(zeros));
      expect(await log.repair(), `cut at ${cut}`).toEqual([whole.slice(0, ends.findLast((end) => end <= cut) ?? 0)]);
    }
  }
});

test("values and zeros longer than one read are handled", async () => {
  const whole = script(set("x".repeat(2 ** 20 - 50)), set("y".repeat(2 ** 21)));
  const log = await logOf(whole + whole.slice(0, -2000) + "\0".repeat(2 ** 21 + 5));
  expect((await log.repair())[0] === whole).toBe(true);
});

// Redis 7.0 begins a run with SELECT. Later versions put it inside the first transaction.
test.each([
  ["SELECT and a transaction", MULTI + set("torn"), SELECT + script(set("b"))],
  ["a transaction that holds SELECT", MULTI + set("torn"), script(SELECT, set("b"))],
  ["a lone write first", MULTI + set("torn"), SELECT + set("b") + script(set("c"))],
  ["only lone writes", MULTI + set("torn"), SELECT + set("b")],
  ["a lone write, after a bare MULTI", MULTI, SELECT + set("b") + script(set("c"))],
  ["a transaction, after a run's first", MULTI + SELECT + set("torn"), script(SELECT, set("b"))],
  ["a lone write, after a run's first", MULTI + SELECT + set("torn"), SELECT + set("b") + script(set("c"))],
])("an open transaction is removed from the middle, followed by %s", async (_, torn, later) => {
  const before = SELECT + script(set("a"));
  expect(await (await logOf(before + torn + later)).repair()).toEqual([before + later]);
  const twice = await logOf(before + torn + later + torn + later + set("cut").slice(0, -3));
  expect(await twice.repair()).toEqual([before + later + later]);
});

test("an interrupted rewrite leaves two files and a partial snapshot", async () => {
  const whole = SELECT + script(set("a"));
  const log = await logOf(whole + MULTI + set("left open"), `${whole}${MULTI}*3\r`);
  await writeFile(join(log.directory, "temp-rewriteaof-bg-7.aof"), "REDIS00");
  expect(await log.repair()).toEqual([whole, whole]);
  expect(await readdir(log.directory)).toEqual(["appendonlydir"]);

  await log.write(`${whole}*3\r`, "");
  expect(await log.repair()).toEqual([whole, ""]);
});

const good = script(set("confirmed"));
test.each([
  ["zeros in the middle", [`${good}\0\0\0\0${good}`], good.length],
  ["text at the end", [`${good}oops`], good.length],
  ["a length that is too short", [good.replace("$9", "$5") + good], good.indexOf("rmed")],
  ["a length that reaches past the end", [good.replace("$9", "$999") + good], MULTI.length],
  ["an EXEC without its MULTI", [good + EXEC], good.length],
  ["a cut in a file that is not the last", [`${good}*3\r`, good], good.length],
])("%s is refused, and nothing is changed", async (_, files, offset) => {
  const log = await logOf(...files);
  await expect(log.repair()).rejects.toThrow(`appendonly.aof.1.incr.aof is damaged at byte ${offset},`);
  expect(await log.read()).toEqual(files);
});
