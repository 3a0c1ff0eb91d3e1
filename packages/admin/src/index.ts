export { AccessControl, hasRole, isLoopback, type Role } from "./access-control.js";
export { Admin, type ProcessRow, type Status } from "./admin.js";
export { checkConnectionLimits, nodeName, reportClients } from "./clients.js";
export { MAX_DEFINITIONS_BYTES, parseDefinitionsFile } from "./definitions/file.js";
export type { ImportReport } from "./definitions/import.js";
export { examine, findOutages } from "./doctor.js";
export { clusterNameIn } from "./global-parameters.js";
export type { AccessToken, Identity, TokenVerifier } from "./identity.js";
export { isPropertyName, payloadToJson, propertiesFromJson, propertiesToJson, tableToJson } from "./json.js";
export { listParameters } from "./parameters.js";
export { hashPassword } from "./passwords.js";
export { UnknownUserError } from "./records.js";
export type {
  Arguments,
  BindingRow,
  ChannelRow,
  ClientProvider,
  ConnectionFilter,
  ConnectionRow,
  ConsumerRow,
  ExchangeRow,
  Finding,
  PermissionRow,
  PolicyRow,
  QueueDefinitionRow,
  QueueRow,
  TopicPermissionRow,
  UserLimits,
  UserRow,
  VhostLimits,
  VhostRow,
} from "./rows.js";
export type { RouteTrace } from "./topology.js";
export { followTracing, isTracing } from "./tracing.js";
export { CHURN_COUNTS, MESSAGE_COUNTS, messageCountsOf, type TrafficReport } from "./traffic.js";
export type { UserChanges } from "./users.js";
export { VhostAccess } from "./vhost-access.js";
export type { VhostChanges } from "./vhosts.js";
