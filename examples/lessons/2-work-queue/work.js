// Does tasks one at a time. Start several of these.
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareQueue("tasks");
// With prefetch 1, a busy worker is given nothing more.
await broker.consume("tasks", { prefetch: 1 }, async (message, { signal }) => {
  const [name, seconds = 0] = message.text.split(":");
  console.log("Started", name);
  await sleep(Number(seconds) * 1000, undefined, { signal });
  console.log("Finished", name);
});
console.log("Waiting for messages");
process.once("SIGINT", () => void broker.close());
