import { randomUUID } from "node:crypto";
import { Broker } from "@warrenmq/core";
import { eventually, startWarren } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";
import { channelOn, closure, label, numbers } from "../fixture.js";

export function gatewayDeathSuite(site, { take }) {
  /** A client of that gateway, with an exclusive queue and one message of a shared one. */
  async function occupy(port) {
    const connection = await site.connect({ port });
    const [channel, exclusive, shared] = [await channelOn(connection), randomUUID(), await site.queue(numbers(2))];
    await channel.assertQueue(exclusive, { exclusive: true });
    await channel.get(shared);
    const claim = async () => (await site.channel()).assertQueue(exclusive, { exclusive: true });
    await expect(claim()).rejects.toMatchObject({ code: 405 });

    async function expectFreed() {
      await eventually(claim, { intervalMs: 200 });
      await eventually(async () => (await site.counts(shared)).unacked === 0);
      expect((await take(shared, 2)).map(label)).toEqual(["1*", "2"]);
    }
    return { closed: closure(connection), expectFreed };
  }

  test("a killed gateway's exclusive queues and deliveries are freed for the clients of another", async () => {
    const warren = await startWarren({ redis: site.redis.url });
    onTestFinished(() => warren.stop());
    const { expectFreed } = await occupy(warren.amqpPort);
    await warren.kill();
    await expectFreed();
  }, 60_000);

  test("a gateway that was taken for dead closes its connections with 320, and serves new ones", async () => {
    const broker = await Broker.open(site.redis.url, { role: "server" });
    onTestFinished(() => broker.close());
    const { port } = await site.addGateway({ broker });
    const { closed, expectFreed } = await occupy(port);
    await site.broker.session.registry.leave(await broker.session.start(), 5000);
    expect(await closed).toMatch(/320 \(CONNECTION-FORCED\)/);
    await expectFreed();
    const channel = await site.channel({ port });
    expect(label(await channel.get(await site.queue(["again"])))).toBe("again");
  });
}
