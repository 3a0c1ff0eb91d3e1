import { readFile } from "node:fs/promises";
import { get } from "node:https";
import { createCertificate, eventually, startRedis } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";
import { answers, open, start, stoppedAfterTest, temporaryDirectory } from "./support.js";

test.each([1, 2])("Ctrl-C drains %i AMQP process(es) before Redis stops", async (workers) => {
  const warren = await start({ args: ["--workers", String(workers)] });
  const client = await open(warren.amqpUrl);
  await client.put("held", "unacked");
  expect(await client.channel.get("held")).toBeTruthy();

  // As under npm: the terminal signals the group, and npm passes the signal on.
  process.kill(-warren.pid, "SIGINT");
  process.kill(warren.pid, "SIGINT");
  expect(await client.closed).toMatchObject({ code: 320 });
  expect(await warren.ended).toBe(0);
  expect(await answers(warren.redisUrl)).toBe(false);
  expect(warren.log.filter(({ level, source }) => level !== "info" && source !== "redis")).toEqual([]);

  const next = stoppedAfterTest(await warren.restart());
  expect(await (await open(next.amqpUrl)).channel.get("held")).toMatchObject({ fields: { redelivered: true } });
});

test("workers share the clients, are replaced when they die, and end with their parent", async () => {
  const warren = await start({ args: ["--workers", "2"] });
  const clients = [await open(warren.amqpUrl), await open(warren.amqpUrl)];
  await clients[0].put("shared", "across");
  expect(await clients[1].take("shared")).toBe("across");

  const workerPids = warren.log.filter(({ msg }) => msg === "AMQP worker started").map(({ pid }) => Number(pid));
  expect(workerPids).toHaveLength(2);
  process.kill(workerPids[0], "SIGKILL");
  const lost = await Promise.race(clients.map(({ closed }, index) => closed.then(() => index)));
  await clients[1 - lost].put("shared", "still served");
  await eventually(() => warren.log.some(({ msg }) => msg === "an AMQP worker is back"));

  // `kill` waits for the output to close, which the workers hold open too.
  await warren.kill();
  expect(await answers(warren.amqpUrl)).toBe(false);
});

test("with TLS and a default user on an outside Redis, guest is gone and no password is logged", async () => {
  const redis = await startRedis({ password: "redis/secret" });
  onTestFinished(() => redis.stop());
  const { certFile, keyFile } = await createCertificate(await temporaryDirectory());
  const warren = await start({
    redis: redis.url,
    args: ["--tls-cert", certFile, "--log-level", "warn"],
    env: { WARREN_TLS_KEY: keyFile, WARREN_DEFAULT_USER: "ops", WARREN_DEFAULT_PASS: "user-secret" },
  });
  const ca = await readFile(certFile);

  const client = await open(warren.amqpUrl.replace("amqps://", "amqps://ops:user-secret@"), { ca });
  await client.put("private", "sealed");
  expect(await client.take("private")).toBe("sealed");
  await expect(open(warren.amqpUrl, { ca })).rejects.toThrow("ACCESS");
  await expect(open(`amqp://ops:user-secret@127.0.0.1:${warren.amqpPort}`)).rejects.toThrow();

  const status = (auth) =>
    new Promise((resolve, reject) => {
      get(`${warren.httpUrl}/api/whoami`, { ca, auth }, (reply) => resolve(reply.resume().statusCode)).on(
        "error",
        reject,
      );
    });
  expect([await status("ops:user-secret"), await status("guest:guest")]).toEqual([200, 401]);

  expect(await warren.stop()).toBe(0);
  expect(warren.log[0]).toMatchObject({ msg: "ready", redis: `redis://${redis.nodes[0].address}` });
  expect(JSON.stringify(warren.log)).not.toContain("secret");
});
