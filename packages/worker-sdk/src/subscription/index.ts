// The subscription loop, for the gateway, management and bridges. Applications use the main entry.
export type { Delivery, Ending, Sink, SubscriptionOptions } from "./options.js";
export { returnReadAhead } from "./read-ahead/setup.js";
export { Subscription } from "./subscription.js";
