import { connect } from "warrenmq";

test("a worker gets what was sent", async () => {
  const broker = await connect();
  const queue = await broker.declareQueue();
  const handled = Promise.withResolvers();
  await broker.consume(queue, ({ body, headers }) => handled.resolve({ body, headers }));
  await broker.send(queue, { text: "x".repeat(200_000) }, { headers: { list: [1], at: new Date(0) } });
  expect(await handled.promise).toEqual({
    body: { text: "x".repeat(200_000) },
    headers: { list: [1], at: new Date(0) },
  });
  await broker.close();
}, 30_000);
