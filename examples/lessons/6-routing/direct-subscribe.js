// Prints the messages of the given severities, such as: warning error
// Usage: node direct-subscribe.js SEVERITY...
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareExchange("logs", { type: "direct" });
const queue = await broker.declareQueue();
for (const severity of process.argv.slice(2)) await broker.bind(queue, "logs", severity);
await broker.consume(queue, (message) => console.log("Received", message.text));
console.log("Waiting for messages");
process.once("SIGINT", () => void broker.close());
