import { Broker } from "@warrenmq/core";
import { type Deployment, deployments } from "@warrenmq/testkit";
import { tableFromPlain } from "@warrenmq/wire";
import { afterAll, beforeAll, describe, expect, test } from "vitest";

const range = (count) => Array.from({ length: count }, (_, index) => index);
const message = (exchange, routingKey) => ({
  exchange,
  routingKey,
  properties: Buffer.alloc(2),
  body: Buffer.alloc(1),
});

describe.each(deployments)("definitions shared by processes on $name", ({ start }) => {
  let deployment: Deployment;
  let brokers: Broker[];
  beforeAll(async () => {
    deployment = await start();
    brokers = await Promise.all(range(4).map(() => Broker.open(deployment.url, { role: "tool" })));
  });
  afterAll(async () => {
    await Promise.all(brokers.map((broker) => broker.close()));
    await deployment.stop();
  });

  test("a publish sees the bind or unbind that another process has just finished", async () => {
    const [one, other] = brokers.map((broker) => broker.vhost());
    const publisher = other.publisher();
    await one.queues.declare({ name: "seen" });
    const binding = { source: "amq.direct", destination: "seen", routingKey: "key" };
    for (const _ of range(20)) {
      await one.bindings.add(binding);
      expect(await publisher.send(message("amq.direct", "key"))).toBe("stored");
      await one.bindings.remove(binding);
      expect(await publisher.send(message("amq.direct", "key"))).toBe("unroutable");
    }
  });

  test("processes that declare the same queues at once get one of each", async () => {
    const declared = await Promise.all(
      brokers.map((broker) => Promise.all(range(50).map((n) => broker.vhost().queues.declare({ name: `same${n}` })))),
    );
    expect(declared.flat().filter(({ isNew }) => isNew)).toHaveLength(50);
    expect(new Set(declared.flat().map(({ definition }) => definition.id)).size).toBe(50);
  });

  test("a bind that races the deletion of its queue or exchange leaves no binding behind", async () => {
    const [one, two, three] = brokers.map((broker) => broker.vhost());
    for (const round of range(30)) {
      const name = `race${round}`;
      await Promise.all([one.queues.declare({ name }), one.exchanges.declare({ name, type: "direct" })]);
      await Promise.all([two.refresh(), three.refresh()]);
      await Promise.allSettled([
        round % 2 ? one.exchanges.delete(name) : one.queues.delete(name),
        two.bindings.add({ source: name, destination: name, routingKey: "a" }),
        three.refresh().then(() => three.bindings.add({ source: name, destination: name, routingKey: "b" })),
      ]);
      await one.refresh();
      expect(one.definitions.bindings().filter(({ source }) => source === name)).toEqual([]);
    }
  });

  test("a publish reaches the queue that has replaced a deleted one", async () => {
    const [one, other] = brokers.map((broker) => broker.vhost());
    await other.queues.declare({ name: "reborn" });
    await one.queues.delete("reborn");
    await one.queues.declare({ name: "reborn" });
    await other.publisher().send(message("", "reborn"));
    expect((await one.queues.check("reborn")).ready).toBe(1);
  });

  test("a process that has fallen behind the log reloads", async () => {
    const [one, other] = brokers.map((broker) => broker.vhost());
    await one.queues.declare({ name: "behind" });
    await one.bindings.add({ source: "amq.topic", destination: "behind", routingKey: "old" });
    await other.refresh();
    await one.bindings.remove({ source: "amq.topic", destination: "behind", routingKey: "old" });
    await one.bindings.add({ source: "amq.topic", destination: "behind", routingKey: "new" });
    for (const node of await deployment.primaries()) {
      for (const log of await node.command("KEYS", "warren:{v*}:log")) await node.command("XTRIM", log, "MAXLEN", 1);
    }
    expect(await other.route(message("amq.topic", "old"))).toEqual([]);
    expect(await other.route(message("amq.topic", "new"))).toEqual(["behind"]);
  });

  test("a policy reaches a queue that is being declared at the same time", async () => {
    const [one, other] = brokers.map((broker) => broker.vhost());
    const policy = {
      name: "short",
      pattern: "^racing",
      applyTo: "queues",
      priority: 0,
      definition: { "max-length": 1 },
    };
    const names = range(20).map((n) => `racing${n}`);
    await Promise.all([one.policies.set(policy), ...names.map((name) => other.queues.declare({ name }))]);
    await Promise.all([...names, ...names].map((name) => one.publisher().send(message("", name))));
    for (const name of names) expect((await one.queues.check(name)).ready).toBe(1);
  });

  test("names stay text, whatever is in them", async () => {
    const name = '{tag}:"\u0000*发货';
    await brokers[0].vhosts.put(name);
    await brokers[0].vhost(name).queues.declare({ name, arguments: tableFromPlain({ [name]: name }) });
    const vhost = await brokers[1].vhosts.open(name);
    expect(await vhost.publisher().send(message("", name))).toBe("stored");
    await brokers[1].vhosts.delete(name);
    await expect(brokers[0].vhost(name).queues.declare({ name })).rejects.toMatchObject({ code: "not_found" });
  });

  test("a newer stored format is refused by name", async () => {
    const layout = brokers[0].system.get("settings", "layout");
    await brokers[0].system.update((draft) => draft.set("settings", "layout", { ...layout, format: 2 }));
    await expect(Broker.open(deployment.url)).rejects.toMatchObject({
      code: "newer_format",
      message: expect.stringContaining("format 2"),
    });
  });
});
