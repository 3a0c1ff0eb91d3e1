// Publishes each argument to all who are subscribed at that moment.
// Usage: node publish.js TEXT...
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareExchange("news", { type: "fanout" });
for (const text of process.argv.slice(2)) await broker.publish("news", "", text);
await broker.close();
