import { startRedis, startWarren } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";
import { httpClient } from "./client.js";

test("without Redis, requests are refused in time and the metrics say why", async () => {
  const redis = await startRedis();
  onTestFinished(() => redis.stop());
  const warren = await startWarren({ redis: redis.url });
  onTestFinished(async () => void (await warren.stop()));
  const api = httpClient(warren.httpUrl);
  await redis.nodes[0].kill();

  const [overview, ready, metrics] = await Promise.all(
    ["/api/overview", "/health/ready", "/metrics"].map((path) => api.send("GET", path)),
  );
  expect(overview).toMatchObject({ status: 503, body: { reason: expect.stringContaining("Redis has not answered") } });
  expect(ready).toMatchObject({ status: 503, body: { reason: expect.stringContaining(redis.nodes[0].address) } });
  expect(metrics.body).toContain(`warren_redis_up{node="${redis.nodes[0].address}"} 0`);

  await redis.nodes[0].restart();
  expect(await api.get("/aliveness-test/%2F")).toEqual({ status: "ok" });
});
