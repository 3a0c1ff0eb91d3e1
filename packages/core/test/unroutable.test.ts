import { type Cluster, eventually, startCluster } from "@warrenmq/testkit";
import { encodeProperties, tableFromPlain } from "@warrenmq/wire";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Broker } from "../dist/index.js";
import { vhostCatalogKeys } from "../dist/keys.js";

describe("on a Cluster with replicas, TLS and an ACL user", { timeout: 60_000 }, () => {
  let cluster: Cluster;
  beforeAll(async () => {
    cluster = await startCluster({
      replicas: 1,
      tls: true,
      password: "root",
      user: { name: "app", password: "secret" },
    });
  });
  afterAll(() => cluster.stop());

  test("a message is not called unroutable while a replica may have taken over, with bindings of its own", async () => {
    const broker = await Broker.open(cluster.url, { role: "tool" });
    onTestFinished(() => broker.close());
    const message = { exchange: "amq.topic", routingKey: "k", properties: encodeProperties({}), body: Buffer.alloc(0) };
    const publish = (timeoutMs) => broker.vhost().publisher({ timeoutMs }).send(message);
    expect(await publish(10_000)).toBe("unroutable");
    const { address } = await cluster.primaryOf(vhostCatalogKeys("/").entries);
    const { replicas } = (await broker.redis.describeNodes()).find((node) => node.address === address);
    const replica = cluster.nodes.find((node) => node.address === replicas[0].address);
    replica.pause();
    const outcome = await publish(300).catch(({ code }) => code);
    replica.resume();
    expect(outcome).toBe("unavailable");
    expect(await publish(10_000)).toBe("unroutable");
  });

  test("nor is a dead letter dropped then", async () => {
    const broker = await Broker.open(cluster.url, { role: "server" });
    onTestFinished(() => broker.close());
    const vhost = broker.vhost();
    const catalogNode = await cluster.primaryOf(vhostCatalogKeys("/").entries);
    const table = tableFromPlain({ "x-message-ttl": 0, "x-dead-letter-exchange": "amq.topic" });
    let name: string;
    let outbox: string;
    do {
      ({ name } = (await vhost.queues.declare({ arguments: table })).definition);
      outbox = (await vhost.queues.locate(name)).partition.keys.gate.replace("gate", "outbox");
    } while ((await cluster.primaryOf(outbox)) === catalogNode);
    const lettersWaiting = async () => (await cluster.primaryOf(outbox)).command("XLEN", outbox);
    const { replicas } = (await broker.redis.describeNodes()).find(({ address }) => address === catalogNode.address);
    const replica = cluster.nodes.find((node) => node.address === replicas[0].address);

    replica.pause();
    try {
      const message = { exchange: "", routingKey: name, properties: encodeProperties({}), body: Buffer.alloc(0) };
      await vhost.publisher().send(message);
      await eventually(async () => (await catalogNode.info("clients")).blocked_clients !== "0");
      expect(await lettersWaiting()).toBe(1);
    } finally {
      replica.resume();
    }
    await eventually(async () => (await lettersWaiting()) === 0);
  });
});
