import { randomUUID } from "node:crypto";
import { beforeAll, describe, expect, test } from "vitest";
import { channelOn, closure, consume } from "./fixture.js";

const BODY = Buffer.from("body");

const publish = (exchange, key, properties) => async (channel) => {
  channel.publish(exchange, key, BODY, properties);
  await channel.checkExchange("amq.direct").catch(async () => Promise.reject(new Error(await channel.failure)));
};

export function accessSuite(site) {
  const grant = (user, vhost, changes = {}) =>
    site.admin.permissions.set({ user, vhost, configure: "c", write: "w", read: "r", ...changes });

  /** Names that contain c, w or r give the new user that permission. */
  async function newUser(vhost = "/") {
    const user = randomUUID();
    await site.admin.users.add(user, { password: "secret" });
    await grant(user, vhost);
    return { username: user, password: "secret", vhost };
  }

  describe("permissions", () => {
    let login = { username: "" };

    beforeAll(async () => {
      login = await newUser();
      for (const name of ["cw", "cr", "wr"]) {
        await site.observer.assertQueue(name);
        await site.observer.assertExchange(name, "topic");
      }
      await site.admin.permissions.setTopic({
        user: login.username,
        vhost: "/",
        exchange: "wr",
        write: "^ok",
        read: "^ok",
      });
    });

    test.each([
      ["configure access to queue 'wr'", (channel) => channel.assertQueue("wr")],
      ["configure access to queue 'wr'", (channel) => channel.deleteQueue("wr")],
      ["configure access to exchange 'wr'", (channel) => channel.assertExchange("wr", "topic")],
      ["configure access to exchange 'wr'", (channel) => channel.deleteExchange("wr")],
      ["read access to queue 'cw'", (channel) => channel.get("cw")],
      ["read access to queue 'cw'", (channel) => channel.consume("cw", () => {})],
      ["read access to queue 'cw'", (channel) => channel.purgeQueue("cw")],
      ["write access to queue 'cr'", (channel) => channel.bindQueue("cr", "cr", "")],
      ["read access to exchange 'cw'", (channel) => channel.unbindQueue("cw", "cw", "")],
      ["write access to exchange 'cr'", (channel) => channel.bindExchange("cr", "cr", "")],
      ["write access to exchange 'cr'", (channel) => channel.assertQueue("cr2", { deadLetterExchange: "cr" })],
      ["read access to exchange 'c'", (channel) => channel.assertExchange("c", "direct", { alternateExchange: "cw" })],
      ["write access to exchange 'cr'", publish("cr", "")],
      ["write access to exchange 'amq.default'", publish("", "wr")],
      ["write access to topic 'no' in exchange 'wr'", publish("wr", "no")],
      ["write access to topic 'no' in exchange 'wr'", publish("wr", "ok", { BCC: "no" })],
      [
        "write access to topic 'no' in exchange 'wr'",
        (channel) => channel.assertQueue("cr3", { deadLetterExchange: "wr", deadLetterRoutingKey: "no" }),
      ],
      ["read access to topic '#' in exchange 'wr'", (channel) => channel.bindExchange("cw", "wr", "#")],
      ["read access to topic '#' in exchange 'wr'", (channel) => channel.bindQueue("wr", "wr", "#")],
    ])("%s is enforced (%#)", async (refusal, attempt) => {
      await expect(attempt(await site.channel(login))).rejects.toThrow(`ACCESS_REFUSED - ${refusal}`);
    });

    test("what is granted works, and passive declares need nothing", async () => {
      const channel = await site.channel(login);
      await channel.checkQueue("wr");
      await channel.bindQueue("wr", "wr", "ok.#");
      await publish("wr", "ok.then")(channel);
      expect((await channel.get("wr")).content).toEqual(BODY);
    });

    test("a topic permission narrows only a topic exchange, whichever gateway declared it", async () => {
      const { port } = await site.remoteGateway();
      const user = await newUser();
      const [exchange, queue] = [`wr-${randomUUID()}`, `cwr-${randomUUID()}`];
      await site.admin.permissions.setTopic({ user: user.username, vhost: "/", exchange, write: "^ok", read: "^ok" });
      const channel = await site.channel({ ...user, port });
      await channel.assertQueue(queue);
      await expect((await site.channel(user)).bindQueue(queue, exchange, "no")).rejects.toThrow("NOT_FOUND");
      await site.observer.assertExchange(exchange, "direct");
      await channel.bindQueue(queue, exchange, "no");
      await publish(exchange, "no")(channel);
      expect(await site.drain(queue)).toEqual(["body"]);
    });

    test("revoking read ends a running consumer, and deleting the user ends the connection", async () => {
      const { port } = await site.remoteGateway();
      const user = await newUser();
      const connection = await site.connect({ ...user, port });
      const channel = await channelOn(connection);
      await consume(channel, "cr");
      await grant(user.username, "/", { read: "" });
      expect(await channel.failure).toContain("read access to queue 'cr'");
      const closed = closure(connection);
      await site.admin.users.delete(user.username);
      expect(await closed).toMatch(/320.*is deleted/);
    });

    test("a vhost admits only its users, up to its limit on all gateways together", async () => {
      await site.admin.vhosts.put("small", {});
      await site.admin.vhosts.setLimits("small", { "max-connections": 1 });
      const { username } = await newUser("small");
      const options = { vhost: "small", response: `\0${username}\0secret` };
      await expect(site.raw({ vhost: "small", response: `\0${login.username}\0secret` })).rejects.toThrow(
        "access to vhost 'small' refused",
      );
      await site.raw(options);
      const { port } = await site.remoteGateway();
      await expect(site.raw({ ...options, port })).rejects.toThrow("connection limit (1) is reached");
    });

    test("a user's channel limit spans connections", async () => {
      const { username } = await newUser();
      await site.admin.users.setLimits(username, { "max-channels": 1 });
      const options = { response: `\0${username}\0secret` };
      await site.raw(options);
      await expect(site.raw(options)).rejects.toThrow("maximum allowed user limit of (1)");
    });
  });
}
