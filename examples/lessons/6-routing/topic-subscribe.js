// Prints each message that matches any of the patterns, once. * stands for one word, # for any number of words.
// Usage: node topic-subscribe.js PATTERN...
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareExchange("events", { type: "topic" });
const queue = await broker.declareQueue();
for (const pattern of process.argv.slice(2)) await broker.bind(queue, "events", pattern);
await broker.consume(queue, (message) => console.log("Received", message.text));
console.log("Waiting for messages");
process.once("SIGINT", () => void broker.close());
