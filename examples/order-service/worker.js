// Charges orders. Any number of these share the queue.
import { setTimeout as sleep } from "node:timers/promises";
import { connect, DeadLetter } from "warrenmq";
import { billing, orders, receipts } from "./contracts.js";

/** Stands in for a payment provider, to which a real worker would pass the order's id as its idempotency key. */
async function charge({ cents }, attempt) {
  await sleep(100);
  if (cents > 1_000_000) throw new DeadLetter("above the card's limit");
  if (cents % 5 === 0 && attempt === 1) throw new Error("the payment provider timed out");
}

const broker = await connect(undefined, { name: "worker", logger: false });
await broker.declare(receipts);
await broker.consume(billing, { concurrency: 2 }, async ({ body: order, attempt, redelivered }) => {
  console.log(`charging ${order.cents} to ${order.customer}, attempt ${attempt}${redelivered ? ", redelivered" : ""}`);
  await charge(order, attempt);
  await broker.publish(orders, "order.charged", order, { messageId: order.id });
});
console.log(`ready as process ${process.pid}`);
process.once("SIGTERM", () => void broker.close());
