// For Warren's own packages. Applications use the main entry.
export type { Delivery, Ending, Sink, SubscriptionOptions } from "./subscription/options.js";
export { Subscription } from "./subscription/subscription.js";
