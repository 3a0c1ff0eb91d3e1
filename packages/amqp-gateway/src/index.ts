export { type Gateway, type GatewayOptions, startGateway } from "./gateway.js";
export type { GatewayLimits } from "./limits.js";
