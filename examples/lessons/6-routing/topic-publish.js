// Publishes one message for each routing key, such as kern.critical, with the key as its body.
// Usage: node topic-publish.js KEY...
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareExchange("events", { type: "topic" });
for (const key of process.argv.slice(2)) await broker.publish("events", key, key);
await broker.close();
