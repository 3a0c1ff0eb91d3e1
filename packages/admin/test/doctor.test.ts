import { readFile } from "node:fs/promises";
import { RedisClient } from "@warrenmq/redis";
import { eventually, startCluster } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";
import { examine } from "../dist/index.js";

test("doctor advises a window for stale replicas that ends before a publish does, and compose has it", async () => {
  const redisDefaults = { "cluster-node-timeout": 15_000, "repl-ping-replica-period": 10 };
  const cluster = await startCluster({ primaries: 1, replicas: 1, config: redisDefaults });
  onTestFinished(() => cluster.stop());
  const redis = await RedisClient.connect(cluster.url);
  onTestFinished(() => redis.close());
  await redis.run("key", { durable: true }, (link) => link.command("SET", ["key", ""]));
  const finding = async () => {
    const findings = examine({
      deployment: "cluster",
      durability: redis.durability,
      nodes: await redis.describeNodes(),
    });
    return findings.find(({ check }) => check === "replicas");
  };

  await eventually(async () => expect((await finding()).detail).toContain("for up to 235 s"));
  const compose = await readFile(new URL("../../../docker-compose.yml", import.meta.url), "utf8");
  for (const [, name, value] of (await finding()).remedy.matchAll(/`(\S+) (\d+)`/g)) {
    expect(compose).toContain(`--${name} ${value}`);
    await cluster.nodes[0].command("CONFIG", "SET", name, value);
  }
  expect(await finding()).toMatchObject({ level: "ok" });
});
