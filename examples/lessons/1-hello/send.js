// Sends each argument to the queue "hello".
// Usage: node send.js TEXT...
import { connect } from "warrenmq";

const broker = await connect();
// Both sides declare the queue, so either may start first.
await broker.declareQueue("hello");
for (const text of process.argv.slice(2)) {
  await broker.send("hello", text);
  console.log("Sent", text);
}
await broker.close();
