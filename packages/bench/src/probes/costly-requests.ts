// For each HTTP route, the costliest requests that it allows or refuses.
import { definitionsOf } from "./installation.js";

const MIB = 1024 * 1024;

/** A method with a path, what is remarkable about it, and what makes its body. */
export type CostlyRequest = readonly [request: string, remark?: string, makeBody?: () => unknown];

const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));
const longName = (index: number): string => String(index).padEnd(255, "abcdefghij");
const words = (text: string): string[] => text.trim().split(/\s+/);

const SLOW_PATTERN = `${".{0,1000}".repeat(2)}${".?".repeat(450)}!`;
const HUGE_PATTERN = ".{0,1000}".repeat(450);
const SAMPLES = "lengths_age=300&lengths_incr=1&msg_rates_age=300&msg_rates_incr=1";
const PUBLISH = "POST /api/exchanges/%2F/amq.default/publish";
const GET_ALL = { count: 10_000, ackmode: "ack_requeue_false" };

/** These build the installation: `queues` ordinary queues in `/`, and as many of everything with long names in `big`. */
export function imports(queues: number): CostlyRequest[] {
  const many = (fields = {}): object[] => times(queues, (index) => ({ name: longName(index), ...fields }));
  const bindings = (): object[] =>
    times(queues * 5, (index) => ({
      source: index < queues ? "amq.fanout" : "amq.topic",
      destination: longName(index % queues),
      destination_type: "queue",
      routing_key: `a.*.${index}.#`,
    }));
  const wideQueue = (index: number): object => ({ name: `w${index}`, arguments: { a: times(40_000, () => 1) } });
  const grants = (): object[] =>
    many().map((_, index) => ({ user: longName(index), vhost: "big", configure: "", write: "", read: `^${index}` }));
  return [
    ["PUT /api/vhosts/big"],
    ["PUT /api/vhosts/wide"],
    ["PUT /api/queues/%2F/q"],
    ["POST /api/definitions", "ordinary queues", () => definitionsOf(queues)],
    [
      "POST /api/definitions/big",
      "long names",
      () => ({ queues: many(), exchanges: many({ type: "direct" }), bindings: bindings() }),
    ],
    ["POST /api/definitions", "users", () => ({ users: many({ password_hash: "" }), permissions: grants() })],
    ["POST /api/definitions/wide", "wide entries", () => ({ queues: times(100, wideQueue) })],
    ["POST /api/definitions", "126 MiB of {}", () => `{"queues":[${"{},".repeat(42 * MIB)}{}]}`],
    ["POST /api/definitions", "a million faults", () => `{"queues":[${"{},".repeat(999_999)}{}]}`],
  ];
}

function reads(): CostlyRequest[] {
  const filter = (pattern: string): string => `GET /api/queues?use_regex=true&name=${encodeURIComponent(pattern)}`;
  const columns = times(100, (index) => `message_stats.${"a.".repeat(60)}${index}`);
  const paths = words(`overview?${SAMPLES} vhosts?${SAMPLES} exchanges queues queues/detailed queues?${SAMPLES}
    queues?page=1&page_size=300&${SAMPLES} queues?page=1&page_size=100&sort=messages_ready bindings?sort=routing_key
    consumers connections channels users users/without-permissions permissions definitions parameters nodes policies
    exchanges/big/amq.topic/bindings/source health/checks/alarms aliveness-test/big queues/%2F/q0/messages?offset=1000`);
  return [
    ...paths.map((path): CostlyRequest => [`GET /api/${path}`]),
    ["GET /metrics"],
    ["GET /metrics/per-object"],
    [filter(HUGE_PATTERN), "a huge filter"],
    [filter(SLOW_PATTERN), "a slow filter"],
    [filter(`(?i)${"[B-\\x{1e942}]".repeat(2)}${"\\pL".repeat(9)}`), "a Unicode filter"],
    [filter("(?=.).*!"), "a filter with lookaround"],
    [`GET /api/queues?sort=messages&columns=${columns}`, "100 columns"],
  ];
}

function messages(queues: number): CostlyRequest[] {
  const message = (payload: string, rest = {}): object => ({ routing_key: "q", payload, ...rest });
  const keys = (): string[] => times(7000, (index) => `a.b.${queues + index}`);
  return [
    ["POST /api/exchanges/big/amq.fanout/route", "to every queue"],
    ["POST /api/exchanges/big/amq.topic/route", "7,000 keys", () => ({ headers: { CC: keys() } })],
    ["POST /api/exchanges/big/amq.fanout/publish", "to every queue", () => message("x")],
    [
      "POST /api/exchanges/big/amq.topic/publish",
      "7,000 keys",
      () => message("x", { properties: { headers: { CC: keys() } } }),
    ],
    [PUBLISH, "3 million {}", () => `{"properties":{"headers":{"a":[${"{},".repeat(3e6)}{}]}}}`],
    [PUBLISH, "16 MiB in base64", () => message("AAAA".repeat((16 * MIB) / 3), { payload_encoding: "base64" })],
    ["POST /api/queues/%2F/q/get", "16 MiB of zeros", () => GET_ALL],
    [PUBLISH, "24 MiB of escapes", () => message('"'.repeat(11.9 * MIB))],
    [PUBLISH, "16 MiB of Chinese", () => message("发".repeat(5.3 * MIB))],
    [PUBLISH, "23 MiB of headers", () => message("", { properties: { headers: { a: "é".repeat(11.5 * MIB) } } })],
    ["GET /api/queues/%2F/q/messages?count=100", "large bodies"],
    ["POST /api/queues/%2F/q/get", "large bodies", () => GET_ALL],
    ["POST /api/queues/%2F/q0/get", "10,000 messages", () => ({ ...GET_ALL, ackmode: "ack_requeue_true" })],
    ["POST /api/queues/%2F/q0/move", "a backlog", () => ({ destination: "q1" })],
    ["POST /api/queues/%2F/q1/replay", "a backlog"],
    ["DELETE /api/queues/%2F/q1/contents", "a backlog"],
  ];
}

function settings(): CostlyRequest[] {
  const wide = (): object => Object.fromEntries(times(19_000, (index) => [index.toString(36), 1]));
  const deep = `{"pattern":"","definition":${'{"a":'.repeat(5000)}1${"}".repeat(5000)}}`;
  const policy = (pattern: string) => (): object => ({ pattern, definition: { expires: 1e9 } });
  const withBodies = [
    ...words(`queues/%2F/x exchanges/%2F/x policies/%2F/x operator-policies/%2F/x users/x vhosts/x schedules/%2F/x cluster-name
      permissions/%2F/x topic-permissions/%2F/x global-parameters/x parameters/vhost-limits/%2F/limits
      vhost-limits/%2F/max-queues user-limits/x/max-channels`).map((path) => `PUT /api/${path}`),
    ...words(`bindings/%2F/e/amq.match/q/q users/bulk-delete exchanges/%2F/amq.match/route queues/%2F/q/get queues/%2F/q/move
      queues/%2F/q/replay login`).map((path) => `POST /api/${path}`),
  ];
  const wideBody = (request: string) => (): object => {
    const table = request.endsWith("route") ? "headers" : request.includes("parameters") ? "value" : "arguments";
    const widest = request.includes("bulk") ? { users: Object.keys(wide()) } : { [table]: wide() };
    return { type: "direct", pattern: "", every_ms: 1e9, ...widest };
  };
  return [
    ["PUT /api/policies/big/p", "on every queue", policy("")],
    ["PUT /api/policies/wide/p", "a slow pattern", policy(SLOW_PATTERN)],
    ["PUT /api/policies/big/p", "a huge pattern", policy(HUGE_PATTERN)],
    [
      "PUT /api/permissions/wide/guest",
      "slow patterns",
      () => ({ configure: SLOW_PATTERN, write: `a${SLOW_PATTERN}`, read: `b${SLOW_PATTERN}` }),
    ],
    [
      "PUT /api/users/x",
      "200,000 tags",
      () => ({ password: "x", tags: times(200_000, (index) => index.toString(36)).join() }),
    ],
    ...withBodies.flatMap((request): CostlyRequest[] => [
      [request, "deep", () => deep],
      [request, "wide", wideBody(request)],
    ]),
    [`DELETE /api/exchanges/big/${longName(1)}`],
    ["DELETE /api/exchanges/%2F/events", "with its bindings"],
    [`DELETE /api/users/${longName(1)}`],
    ["DELETE /api/vhosts/big"],
  ];
}

/** For an installation that `imports` has built, with a backlog in `q0`. */
export const operations = (queues: number): CostlyRequest[] => [...reads(), ...messages(queues), ...settings()];
