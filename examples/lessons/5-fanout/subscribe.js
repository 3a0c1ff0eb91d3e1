// Prints the news that is published while it runs.
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareExchange("news", { type: "fanout" });
// Without a name, the queue gets a generated one, and is deleted when this connection ends.
const queue = await broker.declareQueue();
await broker.bind(queue, "news");
await broker.consume(queue, (message) => console.log("Received", message.text));
console.log("Waiting for messages");
process.once("SIGINT", () => void broker.close());
