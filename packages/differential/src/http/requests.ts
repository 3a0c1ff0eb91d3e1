// Good and bad requests for every route of RabbitMQ 4.2's management API, in the order that they are sent.
// `{node}`, `{connection}`, `{channel}` and `{port}` stand for each broker's own.

/** A method with a path under /api, and a body. A string is sent as it is. */
export type Request = readonly [line: string, body?: unknown];

const ALL = { configure: ".*", write: ".*", read: ".*" };
const POLICY = { pattern: "^q$", definition: { "max-length": 100 }, priority: 1, "apply-to": "queues" };
const MESSAGE = { routing_key: "q", payload: "hi", payload_encoding: "string", properties: {} };
const GET = { count: 1, ackmode: "ack_requeue_true", encoding: "auto" };
const SAMPLES = "lengths_age=60&lengths_incr=1&msg_rates_age=60&msg_rates_incr=1&data_rates_age=60&data_rates_incr=1";

const each = (method: string, paths: string): Request[] =>
  paths
    .trim()
    .split(/\s+/)
    .map((path) => [`${method} ${path}`]);
const withBodies = (line: string, ...bodies: unknown[]): Request[] => bodies.map((body) => [line, body]);

/** Every read is also made as each of these, and every write first as the outsider, who has no permissions. */
export const USERS = { outsider: "management", watcher: "monitoring", maker: "policymaker" };
export const PASSWORD = "compared";

export const SET_UP: readonly Request[] = [
  ["PUT /vhosts/compared"],
  ...Object.entries(USERS).map(([name, tags]): Request => [`PUT /users/${name}`, { password: PASSWORD, tags }]),
  ["PUT /permissions/compared/maker", ALL],
];

export const CLEAN_UP: readonly Request[] = each(
  "DELETE",
  `/vhosts/other/deletion/protection /vhosts/compared /vhosts/other /users/u /users/hashed /users/bare /users/untagged
  /global-parameters/note ${Object.keys(USERS)
    .map((name) => ` /users/${name}`)
    .join("")}`,
);

export const WRITES: readonly Request[] = [
  ...withBodies("PUT /vhosts/other", { description: "d", tags: ["t"], default_queue_type: "quorum" }, {}, "{", []),
  ["PUT /vhosts/other", { description: "d", tags: "a,b", tracing: false, default_queue_type: "undefined" }],
  ["PUT /vhosts/other", { description: null, tags: null, default_queue_type: "" }],
  ["PUT /vhosts/other", { default_queue_type: "nope" }],
  ...withBodies("PUT /users/u", { password: "p", tags: "a,b" }, { tags: [] }, "{"),
  ...withBodies("PUT /users/untagged", {}, { password: "p" }),
  ["PUT /users/u", { name: "u", password: "p", password_hash: "", hashing_algorithm: "", tags: "" }],
  ["PUT /users/hashed", { password_hash: "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR", tags: "" }],
  ["PUT /users/hashed", { password_hash: "not a hash", tags: "" }],
  ...withBodies("PUT /users/bare", { tags: "" }, { password_hash: "", tags: "" }),
  ...withBodies("PUT /permissions/other/u", ALL, ALL, {}, { ...ALL, read: "(" }),
  ...["/permissions/nope/u", "/permissions/other/nope"].map((path): Request => [`PUT ${path}`, ALL]),
  ...withBodies("PUT /topic-permissions/other/u", { ...ALL, exchange: "amq.topic" }, { ...ALL, exchange: "x" }, ALL),
  ...["nope/u", "other/nope"].map((path): Request => [`PUT /topic-permissions/${path}`, { ...ALL, exchange: "x" }]),
  ...["vhost-limits/other/max-queues", "user-limits/u/max-channels"].flatMap((path) =>
    withBodies(`PUT /${path}`, { value: 10 }, { value: "many" }, {}),
  ),
  ...[
    "vhost-limits/other/nope",
    "vhost-limits/nope/max-queues",
    "user-limits/u/nope",
    "user-limits/nope/max-channels",
  ].map((path): Request => [`PUT /${path}`, { value: 1 }]),
  ...["policies", "operator-policies"].flatMap((kind): Request[] => [
    ...withBodies(`PUT /${kind}/compared/p`, POLICY, POLICY, {}, { pattern: "q" }, { ...POLICY, pattern: "(" }),
    ...withBodies(`PUT /${kind}/compared/bad`, { ...POLICY, definition: { nope: 1 } }, { ...POLICY, definition: {} }),
    ...withBodies(`PUT /${kind}/compared/bad`, { ...POLICY, "apply-to": "nope" }, { ...POLICY, priority: "high" }),
    [`PUT /${kind}/compared/dlx`, { pattern: "^none$", definition: { "dead-letter-exchange": "x" } }],
    [`PUT /${kind}/nope/p`, POLICY],
  ]),
  ...withBodies("PUT /global-parameters/note", { value: { a: 1 } }, { name: "note", value: { a: 2 } }, {}),
  ...withBodies("PUT /cluster-name", { name: "compared" }, {}),
  ...withBodies("PUT /parameters/vhost-limits/compared/limits", { value: { "max-queues": 50 } }, { value: { a: 1 } }),
  ["PUT /parameters/nope/compared/p", { value: {} }],
  ["PUT /parameters/vhost-limits/nope/limits", { value: { "max-queues": 50 } }],
  ...withBodies("PUT /exchanges/compared/x", { type: "topic" }, { type: "topic" }, { type: "direct" }, {}, "{"),
  ["PUT /exchanges/compared/x", { type: "topic", durable: true }],
  ...withBodies("PUT /exchanges/compared/y", { type: "nope" }, { type: "fanout", durable: "perhaps" }),
  ["PUT /exchanges/compared/y", { type: "fanout", durable: true, internal: true, arguments: { a: 1 } }],
  ...["compared/amq.x", "compared/amq.default", "nope/x"].map(
    (path): Request => [`PUT /exchanges/${path}`, { type: "direct" }],
  ),
  ...withBodies("PUT /queues/compared/q", { durable: true }, { durable: true }, { durable: false }, {}, "{"),
  ["PUT /queues/compared/quorum", { durable: true, arguments: { "x-queue-type": "quorum" } }],
  ["PUT /queues/compared/typed", { durable: true, type: "quorum" }],
  ["PUT /queues/compared/typed", { durable: true, arguments: { "x-queue-type": "classic" } }],
  ...withBodies("PUT /queues/compared/bad", { arguments: { "x-message-ttl": -1 } }, { arguments: 1 }),
  ...["compared/amq.q", "nope/q"].map((path): Request => [`PUT /queues/${path}`, { durable: true }]),
  ...withBodies("POST /bindings/compared/e/x/q/q", { routing_key: "a.#" }, { routing_key: null }, {}, "{"),
  ["POST /bindings/compared/e/x/e/y", { routing_key: "k", arguments: { a: 1 } }],
  ...[
    "compared/e/nope/q/q",
    "compared/e/x/q/nope",
    "compared/e/amq.default/q/q",
    "nope/e/x/q/q",
    "compared/e/x/z/q",
  ].map((path): Request => [`POST /bindings/${path}`, {}]),
  ...withBodies(
    "POST /exchanges/compared/amq.default/publish",
    MESSAGE,
    { ...MESSAGE, routing_key: "nowhere" },
    { ...MESSAGE, properties: { nope: 1, delivery_mode: 2, headers: { a: 1 } } },
    { ...MESSAGE, properties: [] },
    { ...MESSAGE, properties: { expiration: "soon" } },
    { ...MESSAGE, properties: { user_id: "nope" } },
    { ...MESSAGE, payload_encoding: "nope" },
    { ...MESSAGE, payload: 1 },
    {},
  ),
  ...["compared/nope", "compared/y", "nope/x"].map((path): Request => [`POST /exchanges/${path}/publish`, MESSAGE]),
  ...withBodies("POST /queues/compared/q/get", GET, { ...GET, count: "2", truncate: 1, encoding: "base64" }, {}),
  ...withBodies("POST /queues/compared/q/get", { ...GET, ackmode: "nope" }, { ...GET, encoding: "nope" }),
  ...["compared/nope", "nope/q"].map((path): Request => [`POST /queues/${path}/get`, GET]),
  ...withBodies("POST /queues/compared/q/actions", { action: "sync" }, {}),
  ...withBodies("POST /definitions", { queues: [] }, {}, "{", { queues: [{ vhost: "nope", name: "q" }] }),
  ["POST /definitions", { users: [{ name: "bare", tags: [] }] }],
  ["POST /all-configuration", { policies: [] }],
  ...["compared", "nope"].map((vhost): Request => [`POST /definitions/${vhost}`, { exchanges: [] }]),
];

/** Sent while a client is publishing to `q` through `x`, and consuming from it. */
export const READS: readonly Request[] = each(
  "GET",
  `/overview /overview?${SAMPLES} /cluster-name /whoami /extensions /version /auth /config/effective /login
  /nodes /nodes/{node} /nodes/nope /nodes/{node}/memory /nodes/nope/memory /nodes/{node}/memory/relative
  /nodes/{node}/memory/ets /nodes/{node}/memory/ets/relative /nodes/{node}/memory/ets/management
  /nodes/{node}/memory/ets/management/relative /auth/attempts/{node} /auth/attempts/{node}/source /auth/hash_password/p
  /feature-flags /deprecated-features /deprecated-features/used
  /definitions /all-configuration /definitions/compared /definitions/nope
  /parameters /parameters/vhost-limits /parameters/shovel /parameters/vhost-limits/compared /parameters/vhost-limits/nope
  /parameters/vhost-limits/compared/limits /parameters/vhost-limits/compared/nope /parameters/operator_policy/compared/p
  /global-parameters /global-parameters/note /global-parameters/cluster_name /global-parameters/nope
  /policies /policies/compared /policies/compared/p /policies/compared/nope /policies/nope
  /operator-policies /operator-policies/compared /operator-policies/compared/p /operator-policies/compared/nope
  /operator-policies/nope
  /vhost-limits /vhost-limits/other /vhost-limits/nope /user-limits /user-limits/u /user-limits/nope
  /connections /connections?${SAMPLES} /connections?page=1 /connections/{connection} /connections/nope
  /connections/username/guest /connections/username/nope /connections/{connection}/channels /connections/nope/channels
  /connections/{connection}/sessions /channels /channels/{channel} /channels/nope
  /consumers /consumers/compared /consumers/nope
  /exchanges /exchanges/compared /exchanges/nope /exchanges/compared/x /exchanges/compared/x?${SAMPLES}
  /exchanges/compared/amq.default /exchanges/compared/nope /exchanges/compared/x/bindings/source
  /exchanges/compared/y/bindings/destination /exchanges/compared/nope/bindings/source
  /queues /queues/detailed /queues/compared /queues/compared?${SAMPLES} /queues/nope /queues/compared/q
  /queues/compared/quorum /queues/compared/nope /queues/compared/q/bindings /queues/compared/nope/bindings
  /queues?page=1&page_size=1&name=q&sort=name /queues?page=0 /queues?page=99 /queues?columns=name,messages
  /queues?disable_stats=true&enable_queue_totals=true /queues/compared/q?lengths_age=x&lengths_incr=1
  /queues/quorum/compared/quorum/status
  /bindings /bindings/compared /bindings/nope /bindings/compared/e/x/q/q /bindings/compared/e/x/e/y
  /bindings/compared/e/x/q/q/a.%2523 /bindings/compared/e/x/q/q/~ /bindings/compared/e/x/q/q/nope
  /bindings/compared/e/nope/q/q
  /vhosts /vhosts/compared /vhosts/compared?${SAMPLES} /vhosts/nope
  ${["permissions", "topic-permissions", "connections", "channels"].map((kind) => `/vhosts/other/${kind} /vhosts/compared/${kind} /vhosts/nope/${kind}`).join(" ")}
  /users /users/without-permissions /users/u /users/nope /users/u/permissions /users/nope/permissions
  /users/u/topic-permissions /users/nope/topic-permissions
  /permissions /permissions/other/u /permissions/compared/u /permissions/nope/u /permissions/other/nope
  /topic-permissions /topic-permissions/other/u /topic-permissions/compared/u /topic-permissions/other/u/amq.topic
  /aliveness-test/compared /aliveness-test/nope /healthchecks/node /healthchecks/node/{node}
  ${`alarms local-alarms metadata-store/initialized metadata-store/initialized/with-data certificate-expiration/1/days
    certificate-expiration/1/nope certificate-expiration/x/days port-listener/{port} port-listener/1 port-listener/x
    protocol-listener/amqp protocol-listener/mqtt virtual-hosts quorum-queues-without-elected-leaders/all-vhosts
    quorum-queues-without-elected-leaders/vhost/compared quorum-queues-without-elected-leaders/all-vhosts/pattern/q
    quorum-queues-without-elected-leaders/vhost/compared/pattern/q node-is-quorum-critical is-in-service
    below-node-connection-limit ready-to-serve-clients reached-target-cluster-size`.replace(
    /\S+/g,
    "/health/checks/$&",
  )}
  /nope`,
);

const twice = (paths: string): Request[] => each("DELETE", paths).flatMap((request) => [request, request]);

export const REMOVALS: readonly Request[] = [
  ...each("POST", "/vhosts/compared/start/{node} /vhosts/nope/start/{node} /rebalance/queues /overview"),
  ...withBodies("PUT /feature-flags/nope/enable", {}),
  ["POST /queues/quorum/compared/quorum/replicas/add", { node: "nope@nope" }],
  ["DELETE /queues/quorum/compared/quorum/replicas/delete", { node: "nope@nope" }],
  ["POST /queues/quorum/replicas/on/{node}/grow", { vhost_pattern: "^$", queue_pattern: "^$", strategy: "all" }],
  ...each(
    "DELETE",
    `/queues/quorum/replicas/on/nope@nope/shrink /auth/attempts/{node}
    /queues/compared/q?if-unused=true /exchanges/compared/x?if-unused=true /exchanges/compared/amq.direct
    /exchanges/compared/amq.default /connections/{connection} /connections/nope /connections/username/u
    /queues/compared/q?if-empty=true /queues/compared/q/contents /queues/compared/nope/contents`,
  ),
  ...each("POST", "/vhosts/other/deletion/protection /vhosts/nope/deletion/protection"),
  ...each("GET", "/vhosts/other"),
  ...each("DELETE", "/vhosts/other /vhosts/other/deletion/protection /vhosts/nope/deletion/protection"),
  ...twice(`/bindings/compared/e/x/q/q/a.%2523 /queues/compared/q /exchanges/compared/x /policies/compared/p
    /operator-policies/compared/p /global-parameters/note /parameters/vhost-limits/compared/limits
    /vhost-limits/other/max-queues /user-limits/u/max-channels /topic-permissions/other/u/x /topic-permissions/other/u
    /permissions/other/u /users/u /vhosts/other`),
  ...withBodies("POST /users/bulk-delete", { users: ["hashed", "bare", "nope"] }, {}),
  ...each("GET", "/users/hashed"),
  ...each("DELETE", "/global-parameters/cluster_name /reset/{node} /reset"),
];
