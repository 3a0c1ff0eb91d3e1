const { defineQueue } = require("warrenmq");
const { messageFor, startBroker } = require("warrenmq/testing");

test("a handler runs on a throwaway broker, and by itself", async () => {
  const broker = await startBroker({ logger: false });
  const queue = defineQueue("jobs");
  const seen = [];
  const handle = ({ body, headers, attempt }) => {
    if (attempt === 1) throw new Error("not yet");
    seen.push({ body, headers });
  };
  const sent = { body: { text: "x".repeat(200_000) }, headers: { list: [1], at: new Date(0) } };
  await broker.consume(queue, { retry: { initialDelayMs: 60_000 } }, handle);
  await broker.send(queue, sent.body, { headers: sent.headers });
  await broker.idle();
  await broker.skipDelays();
  await broker.idle();
  await broker.close();
  handle(await messageFor(queue, sent.body, { headers: sent.headers, attempt: 2 }));
  expect(seen).toEqual([sent, sent]);
}, 30_000);
