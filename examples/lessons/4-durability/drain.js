// Takes whatever is in the queue, without declaring it again.
import { connect } from "warrenmq";

const broker = await connect();
for (let message = await broker.get("ledger"); message; message = await broker.get("ledger")) {
  console.log("Received", message.text);
  message.ack();
}
await broker.close();
