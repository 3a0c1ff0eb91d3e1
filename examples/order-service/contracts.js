// What the processes agree on.
import { defineExchange, defineQueue } from "warrenmq";
import { z } from "zod";

export const NewOrder = z.object({ customer: z.string().min(1).max(100), cents: z.int().positive() });
const Order = NewOrder.extend({ id: z.string() });

export const orders = defineExchange("orders", {
  type: "topic",
  messages: { "order.placed": Order, "order.charged": Order },
});

export const billing = defineQueue("billing", {
  bindings: [orders.on("order.placed")],
  // One order of a customer at a time, in order, through retries and crashes. Other customers' flow past.
  orderedBy: "customer",
  retry: { maxAttempts: 10, initialDelayMs: 100, maxDelayMs: 5000 },
  deadLetterQueue: "billing.dead",
});

export const receipts = defineQueue("receipts", {
  bindings: [orders.on("order.charged")],
  // A worker that dies between its publish and its ack leaves the order to be handled again.
  dedupWindowMs: 600_000,
});
