// Takes SECONDS over each video. Kill it meanwhile, and another worker gets the video, unless --auto-ack is given.
// Usage: node work.js SECONDS [--auto-ack]
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "warrenmq";

const seconds = Number(process.argv[2] ?? 10);
// "onReturn", the default, acks when the handler returns; "auto" does before it starts.
const ack = process.argv.includes("--auto-ack") ? "auto" : "onReturn";

const broker = await connect();
await broker.declareQueue("videos");
await broker.consume("videos", { ack }, async (message, { signal }) => {
  console.log(message.redelivered ? "Restarted" : "Started", message.text);
  await sleep(seconds * 1000, undefined, { signal });
  console.log("Finished", message.text);
});
console.log("Waiting for messages");
process.once("SIGINT", () => void broker.close());
