// Queues each argument as a task. "report:30" is one that takes 30 seconds.
// Usage: node send.js NAME[:SECONDS]...
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareQueue("tasks");
for (const task of process.argv.slice(2)) await broker.send("tasks", task);
await broker.close();
