export { type IdleOptions, startBroker, type TestBroker } from "./broker.js";
export { messageFor, type Outcome, type TestMessage, type TestMessageOptions } from "./message.js";
