// Prints what arrives in the queue "hello", until Ctrl-C.
import { connect } from "warrenmq";

const broker = await connect();
await broker.declareQueue("hello");
await broker.consume("hello", (message) => console.log("Received", message.text));
console.log("Waiting for messages");
process.once("SIGINT", () => void broker.close());
