// Takes orders over HTTP, and answers once Warren has them on disk.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { connect } from "warrenmq";
import { billing, NewOrder, orders, receipts } from "./contracts.js";

const LARGEST_BODY_BYTES = 4096;
const { PORT = "3000" } = process.env;

const broker = await connect(undefined, { name: "api" });
await broker.declare(billing, receipts);

async function answer(request) {
  if (request.method !== "POST" || request.url !== "/orders") return [404, { error: "POST an order to /orders" }];
  if (!(Number(request.headers["content-length"]) <= LARGEST_BODY_BYTES)) {
    return [413, { error: `Send a Content-Length of at most ${LARGEST_BODY_BYTES}` }];
  }
  const { data } = NewOrder.safeParse(await json(request).catch(() => undefined));
  if (!data) return [400, { error: 'Expected JSON such as {"customer": "ada", "cents": 1250}' }];
  const order = { id: randomUUID(), ...data };
  await broker.publish(orders, "order.placed", order, { messageId: order.id, headers: { customer: order.customer } });
  return [202, order];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) => [503, { error: error.message }]);
  response.writeHead(status, { "content-type": "application/json" }).end(`${JSON.stringify(body)}\n`);
});
server.listen(Number(PORT), "127.0.0.1", () => {
  console.log(`ready at http://127.0.0.1:${server.address().port}/orders`);
});
process.once("SIGTERM", () => server.close(() => void broker.close()));
