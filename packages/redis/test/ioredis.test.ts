import type { RedisClient } from "@warrenmq/redis";
import { openIoredis } from "@warrenmq/redis/ioredis";
import { eventually, startCluster } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";

test("connecting to a Cluster that is down fails, so that the caller tries again", { timeout: 60_000 }, async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  for (const node of cluster.nodes) {
    await node.command("CONFIG", "SET", "cluster-require-full-coverage", "yes");
  }
  // The slot's owner forgets it first, or it would tell the others again.
  for (const node of cluster.nodes) await node.command("CLUSTER", "DELSLOTS", 0);
  await eventually(async () => {
    const states = await Promise.all(cluster.nodes.map((node) => node.command("CLUSTER", "INFO")));
    return states.every((state) => String(state).includes("cluster_state:fail"));
  });

  const opening = openIoredis({} as RedisClient, cluster.url, new AbortController().signal);
  await expect(opening).rejects.toThrow("cannot be used: it is not ready to serve");
});
