// Adds COUNT messages to the queue "backlog", takes two and acks one. Watch with: mqctl list_queues
// Usage: node hold.js COUNT
import { connect } from "warrenmq";

const count = Number(process.argv[2] ?? 100);

const broker = await connect();
await broker.declareQueue("backlog");
await Promise.all(Array.from({ length: count }, (_, n) => broker.send("backlog", `item ${n}`)));
(await broker.get("backlog")).ack();
await broker.get("backlog");
const { ready } = await broker.inspect("backlog");
console.log(`Holding one message, with ${ready} ready`);
// Closing gives the held message back.
process.once("SIGINT", () => void broker.close());
