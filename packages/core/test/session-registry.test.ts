import { eventually, startRedis } from "@warrenmq/testkit";
import { expect, test } from "vitest";
import { connect, hear, temporary } from "../../redis/test/fixtures.js";
import { presenceChannel, registryKeys } from "../dist/keys.js";
import { SessionRegistry } from "../dist/session/registry.js";

test("in a fleet that takes two commands to ask about, only the absent and the lapsed sessions end", async () => {
  const redis = await temporary(startRedis());
  const client = await connect(redis.url);
  const registry = new SessionRegistry(client);
  const ids = Array.from({ length: 1010 }, (_, index) => `s${String(index).padStart(4, "0")}`);
  const [absent, lapsed] = [[ids[3], ids[1005]], ids[500]];
  const present = ids.filter((id) => !absent.includes(id));
  await Promise.all(present.map((id) => hear(client, presenceChannel(id)).handle.ready));
  await Promise.all(ids.map((id) => registry.join(id, { role: "worker" })));
  await redis.nodes[0].command("ZINCRBY", registryKeys[0], -61_000, lapsed);

  const patrol = () => registry.patrol(ids[0], true, () => false);
  await eventually(async () => (await patrol()).departures > 0);
  const alive = await registry.list();
  expect(ids.filter((id) => !alive.has(id))).toEqual([absent[0], lapsed, absent[1]]);
});
