// Declares the queue of send.js with other settings, which is refused.
import { connect } from "warrenmq";

const broker = await connect();
try {
  await broker.declareQueue("ledger", { durable: false });
} catch (error) {
  console.log("Refused", error.code, error.message);
}
await broker.close();
