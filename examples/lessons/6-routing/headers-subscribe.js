// Prints the messages that have all, or any, of the given headers.
// Usage: node headers-subscribe.js all|any NAME=VALUE...
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareExchange("documents", { type: "headers" });
const queue = await broker.declareQueue();
const [match, ...pairs] = process.argv.slice(2);
const wanted = Object.fromEntries(pairs.map((pair) => pair.split("=")));
await broker.bind(queue, "documents", "", { arguments: { "x-match": match, ...wanted } });
await broker.consume(queue, (message) => console.log("Received", message.text));
console.log("Waiting for messages");
process.once("SIGINT", () => void broker.close());
