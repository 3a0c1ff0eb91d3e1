import { eventually } from "@warrenmq/testkit";
import { describe, expect, test } from "vitest";
import { consume, drop, label, numbers } from "./fixture.js";

const BACKLOG = 1500;
/** Far enough for a quick client to be read ahead for. */
const QUICK = 300;

export function readAheadSuite(site) {
  /** A client with a prefetch of 1 that acks at once, until it keeps the message numbered `QUICK`. */
  async function stuckClient(queue) {
    const connection = await site.connect();
    const channel = await connection.createChannel();
    const { promise: stuck, resolve } = Promise.withResolvers();
    await channel.prefetch(1);
    await channel.consume(queue, (message) => (label(message) === String(QUICK) ? resolve() : channel.ack(message)));
    await stuck;
    return { connection, channel };
  }

  describe("read-ahead", () => {
    test.each([1, 4])("a quick client never has more than its prefetch of %i", async (prefetch) => {
      const queue = await site.queue(numbers(BACKLOG));
      const channel = await site.channel();
      const seen = [];
      const unacked = [];
      let mostUnacked = 0;
      let mostHeld = 0;
      await channel.prefetch(prefetch);
      await channel.consume(queue, (message) => {
        seen.push(label(message));
        mostUnacked = Math.max(mostUnacked, unacked.push(message));
        setImmediate(() => channel.ack(unacked.shift()));
      });
      await eventually(
        async () => {
          mostHeld = Math.max(mostHeld, (await site.counts(queue)).unacked);
          return seen.length >= BACKLOG;
        },
        { intervalMs: 2 },
      );
      expect(seen).toEqual(numbers(BACKLOG));
      expect(mostUnacked).toBe(prefetch);
      expect(mostHeld).toBeGreaterThan(prefetch);
    });

    test("an idle client gets, unflagged, all that a stuck one has not seen", async () => {
      const queue = await site.queue(numbers(BACKLOG));
      await stuckClient(queue);
      const idle = await consume(await site.channel(), queue, { noAck: true });
      const rest = (await idle.reach(BACKLOG - QUICK)).map(label);
      expect(new Set(rest)).toEqual(new Set(numbers(BACKLOG).slice(QUICK)));
    });

    test("a declare counts, a get finds and a purge removes what the client has not seen", async () => {
      const stuckOnNewQueue = async () => {
        const queue = await site.queue(numbers(BACKLOG));
        return { queue, ...(await stuckClient(queue)) };
      };
      const counted = await stuckOnNewQueue();
      expect(await counted.channel.checkQueue(counted.queue)).toMatchObject({ messageCount: BACKLOG - QUICK });
      const got = await stuckOnNewQueue();
      expect(label(await got.channel.get(got.queue))).toBe(String(QUICK + 1));
      const purged = await stuckOnNewQueue();
      expect(await purged.channel.purgeQueue(purged.queue)).toEqual({ messageCount: BACKLOG - QUICK });
    });

    test("a client's crash counts against the message that it had, and no other", async () => {
      const options = { arguments: { "x-queue-type": "quorum", "x-delivery-limit": 0 } };
      const queue = await site.queue(numbers(QUICK + 50), options);
      drop((await stuckClient(queue)).connection);
      await expect.poll(() => site.counts(queue)).toEqual({ ready: 50, unacked: 0 });
      expect(await site.drain(queue)).toEqual(numbers(QUICK + 50).slice(QUICK));
    });
  });
}
