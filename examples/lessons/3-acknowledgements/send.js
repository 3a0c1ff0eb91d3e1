// Queues each argument as a video to encode.
// Usage: node send.js NAME...
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareQueue("videos");
for (const task of process.argv.slice(2)) await broker.send("videos", task);
await broker.close();
