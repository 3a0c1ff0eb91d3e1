// Publishes one message for each set of headers, such as format=pdf,kind=report, with that text as its body.
// Usage: node headers-publish.js HEADERS...
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareExchange("documents", { type: "headers" });
for (const text of process.argv.slice(2)) {
  const headers = Object.fromEntries(text.split(",").map((pair) => pair.split("=")));
  await broker.publish("documents", "", text, { headers });
}
await broker.close();
