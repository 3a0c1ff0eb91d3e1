export { CERTIFICATE_NAMES, type CertificateName } from "./connection/certificate.js";
export { type Gateway, type GatewayOptions, startGateway } from "./gateway.js";
export { type GatewayLimits, LIMITS } from "./limits.js";
