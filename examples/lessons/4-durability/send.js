// Stores each argument. Once it is confirmed, kill -9 of Warren or Redis does not lose it.
// Usage: node send.js TEXT...
import { connect } from "warrenmq";

const broker = await connect();
// Both of these options are the defaults.
await broker.declareQueue("ledger", { durable: true });
for (const entry of process.argv.slice(2)) {
  await broker.send("ledger", entry, { persistent: true });
  console.log("Confirmed", entry);
}
await broker.close();
