// Publishes one message for each severity, with the severity as its routing key and its body.
// Usage: node direct-publish.js SEVERITY...
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareExchange("logs", { type: "direct" });
for (const severity of process.argv.slice(2)) await broker.publish("logs", severity, severity);
await broker.close();
