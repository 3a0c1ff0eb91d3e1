// Takes orders over HTTP. Each is saved with its message in one transaction, so there is never one without the other.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import pg from "pg";
import { connect, outbox } from "warrenmq";
import { billing, NewOrder, orders, receipts } from "./contracts.js";

const LARGEST_BODY_BYTES = 4096;
const { PORT = "3000", DATABASE_URL } = process.env;

const broker = await connect(undefined, { name: "api" });
await broker.declare(billing, receipts);

const pool = new pg.Pool({ connectionString: DATABASE_URL });
pool.on("error", (error) => console.error(error.message));
await pool.query(
  "CREATE TABLE IF NOT EXISTS orders (id uuid PRIMARY KEY, customer text NOT NULL, cents bigint NOT NULL)",
);
await broker.relayOutbox(pool);

async function place(order) {
  const { id, customer, cents } = order;
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    await client.query("INSERT INTO orders VALUES ($1, $2, $3)", [id, customer, cents]);
    await outbox(client, { key: customer }).publish(orders, "order.placed", order, {
      messageId: id,
      headers: { customer },
    });
    await client.query("COMMIT");
    client.release();
  } catch (error) {
    // Ending the connection rolls its transaction back.
    client.release(true);
    throw error;
  }
}

async function answer(request) {
  if (request.method !== "POST" || request.url !== "/orders") return [404, { error: "POST an order to /orders" }];
  if (!(Number(request.headers["content-length"]) <= LARGEST_BODY_BYTES)) {
    return [413, { error: `Send a Content-Length of at most ${LARGEST_BODY_BYTES}` }];
  }
  const { data } = NewOrder.safeParse(await json(request).catch(() => undefined));
  if (!data) return [400, { error: 'Expected JSON such as {"customer": "ada", "cents": 1250}' }];
  const order = { id: randomUUID(), ...data };
  await place(order);
  return [202, order];
}

const server = createServer(async (request, response) => {
  const [status, body] = await answer(request).catch((error) => [503, { error: error.message }]);
  response.writeHead(status, { "content-type": "application/json" }).end(`${JSON.stringify(body)}\n`);
});
server.listen(Number(PORT), "127.0.0.1", () => {
  console.log(`ready at http://127.0.0.1:${server.address().port}/orders`);
});
process.once("SIGTERM", () => server.close(() => void broker.close().then(() => pool.end())));
