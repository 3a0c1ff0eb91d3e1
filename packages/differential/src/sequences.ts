// Dead letters take one road, $a -> $dlx -> $dead and perhaps back to $a. Two roads into one queue would race.
import type { Arbitrary } from "fast-check";
import * as fc from "fast-check";
import type { Action, BareAction, Step, Table } from "./step.js";

const LONG_MS = 600_000;
/** Warren stores a body of this size apart from its message. */
const LARGE_BYTES = 40_000;

const { constant, constantFrom, record } = fc;

function weighted<T>(...choices: [weight: number, arbitrary: Arbitrary<T>][]): Arbitrary<T> {
  return fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
}

function oneIn(odds: number): Arbitrary<boolean> {
  return fc.nat(odds - 1).map((value) => value === 0);
}

/** Merges tables, each of which is present once in `odds`. */
function some(...parts: [odds: number, table: Arbitrary<Table>][]): Arbitrary<Table> {
  const optional = parts.map(([odds, table]) => weighted<Table>([odds - 1, constant({})], [1, table]));
  return fc.tuple(...optional).map((tables) => Object.assign({}, ...tables));
}

function field(name: string, ...values: unknown[]): Arbitrary<Table> {
  return constantFrom(...values).map((value) => ({ [name]: value }));
}

const queue = weighted([20, constant("$a")], [10, constant("$b")], [8, constant("$dead")], [1, constant("$none")]);
const exchange = constantFrom("$x", "$x", "$y", "$z");
const key = constantFrom("k", "k", "k", "k.l", "l", "", "k..l");
const pattern = constantFrom("k", "k", "k.l", "l", "", "#", "#", "*", "k.*", "k.#", "#.l", "*.*.l");
const headers = some([2, field("h", 1, 1, "1", true)], [3, field("i", "v", [1, "v"])], [4, field("x-h", 1)]);
const match = some(
  [2, field("x-match", "all", "any", "all-with-x", "any-with-x")],
  [2, headers],
  [12, field("h", null)],
  [60, field("x-match", "some")],
);

const DEAD_LETTER_ROUTES: Record<string, Arbitrary<Table>> = {
  $a: some([1, field("x-dead-letter-exchange", "$dlx")], [3, field("x-dead-letter-routing-key", "l")]),
  $dead: some([2, constant({ "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "$a" })]),
};

const BAD_ARGUMENTS: Table[] = [
  { "x-message-ttl": -1 },
  { "x-message-ttl": 2 ** 40 },
  { "x-max-length": "1" },
  { "x-expires": 0 },
  { "x-overflow": "spill" },
  { "x-max-priority": 256 },
];

function declareQueue(name: string): Arbitrary<Action> {
  const common = some(
    [1, DEAD_LETTER_ROUTES[name] ?? constant({})],
    [3, field("x-max-length", 0, 1, 2, 2, 3, 5)],
    [8, field("x-max-length-bytes", 10, 25, LARGE_BYTES + 10)],
    [6, field("x-single-active-consumer", true)],
    [10, field("x-expires", LONG_MS)],
    [10, field("x-custom", 1, 2)],
    [60, constantFrom(...BAD_ARGUMENTS)],
  );
  const classic = record({
    exclusive: oneIn(10),
    autoDelete: oneIn(7),
    durable: oneIn(2),
    arguments: some(
      [3, field("x-overflow", "drop-head", "reject-publish", "reject-publish-dlx")],
      // Whether a waiting consumer gets one dead letter before the next, more urgent one is a race.
      [4, name === "$dead" ? constant({}) : field("x-max-priority", 1, 3)],
      [6, field("x-message-ttl", 0, LONG_MS)],
      [10, field("x-queue-type", "classic")],
      [1, common],
    ),
  });
  const quorum = record({
    exclusive: oneIn(40),
    autoDelete: oneIn(40),
    durable: oneIn(40).map((isRare) => !isRare),
    arguments: some(
      [1, field("x-queue-type", "quorum")],
      [2, field("x-delivery-limit", 0, 1, 2)],
      [8, field("x-message-ttl", LONG_MS)],
      [1, common],
    ),
  });
  const flavour = name === "$dead" ? classic : weighted([5, classic], [1, quorum]);
  return flavour.map((options) => ({ do: "declareQueue", queue: name, ...options }));
}

function declareExchange(name: string): Arbitrary<Action> {
  const isDeadLetter = name === "$dlx";
  return record({
    do: constant("declareExchange"),
    exchange: constant(name),
    type: name === "$hash" ? constant("x-consistent-hash") : constantFrom("direct", "fanout", "topic", "headers"),
    autoDelete: oneIn(6),
    internal: oneIn(name === "$x" ? 40 : 8),
    arguments: isDeadLetter ? constant({}) : some([3, field("alternate-exchange", "$x", "$y", "$z", "$none")]),
  });
}

function binding(verb: "bind" | "unbind"): Arbitrary<Action> {
  const rest = { key: pattern, arguments: match };
  const toQueue = constant(`${verb}Queue` as const);
  return weighted<Action>(
    [24, record({ do: toQueue, source: exchange, destination: constantFrom("$a", "$b"), ...rest })],
    [10, record({ do: constant(`${verb}Exchange` as const), source: exchange, destination: exchange, ...rest })],
    [6, record({ do: toQueue, source: constant("$dlx"), destination: constant("$dead"), ...rest })],
    [1, record({ do: toQueue, source: constantFrom("", "$none", "$x"), destination: constant("$none"), ...rest })],
  );
}

/** With one binding, the outcome does not depend on the hash function. */
const hashRoute = fc.tuple(
  declareExchange("$hash"),
  constant<Action>({ do: "bindQueue", source: "$hash", destination: "$b", key: "2", arguments: {} }),
  constant<Action>({ do: "bindExchange", source: "$x", destination: "$hash", key: "k", arguments: {} }),
);

function publish(exchanges: Arbitrary<string>, keys: Arbitrary<string>, copies: Arbitrary<string>): Arbitrary<Action> {
  const copyList = fc.array(copies, { maxLength: 2 });
  const options = some(
    [2, field("mandatory", true)],
    [2, field("priority", 0, 1, 2, 9)],
    [2, record({ headers })],
    [6, record({ CC: copyList })],
    [6, record({ BCC: copyList })],
    [5, field("expiration", "0", String(LONG_MS))],
    [4, field("persistent", true, false)],
    [8, constant({ contentType: "text/plain", correlationId: "c", timestamp: 1, appId: "é" })],
    [12, field("headers", { "x-death": [{ queue: "$a", reason: "expired", count: 7 }] })],
    [80, fc.oneof(field("expiration", "soon", "-1"), field("userId", "nobody"), field("headers", { CC: "k" }))],
  );
  return record({
    do: constant("publish"),
    exchange: exchanges,
    key: keys,
    count: constantFrom(1, 1, 1, 2, 3, 5, 10, 12),
    bytes: constantFrom(0, 5, 5, 5, 5, 12, 12, LARGE_BYTES),
    options,
  });
}

const pick = fc.nat(5);
const settle = record({
  do: constantFrom("ack", "nack", "nack", "reject"),
  pick,
  multiple: oneIn(3),
  requeue: oneIn(2),
});
const consume = record({
  do: constant("consume"),
  queue,
  noAck: oneIn(6),
  exclusive: oneIn(12),
  priority: constantFrom(0, 0, 0, 1, -1),
});
const qos = record({ do: constant("qos"), prefetch: constantFrom(0, 1, 1, 2, 3), global: oneIn(5) });
const bare = (...names: BareAction[]): Arbitrary<Action> => record({ do: constantFrom(...names) });

const action = weighted<Action>(
  [36, publish(constant(""), queue, constantFrom("$a", "$b", "$none"))],
  [30, publish(weighted([30, exchange], [1, constant("$none")]), key, key)],
  [24, record({ do: constant("get"), queue, noAck: oneIn(5) })],
  [20, consume],
  [50, settle],
  [7, record({ do: constant("cancel"), pick })],
  [7, qos],
  [4, bare("recover")],
  [10, bare("commit", "commit", "commit", "rollback")],
  [3, bare("confirm", "tx", "ackUnknown")],
  [6, bare("closeChannel", "closeChannel", "closeConnection")],
  [4, record({ do: constantFrom("checkQueue", "purge", "purge"), queue })],
  [3, record({ do: constant("deleteQueue"), queue, ifUnused: oneIn(3), ifEmpty: oneIn(3) })],
  [6, constantFrom("$a", "$a", "$b", "$dead").chain(declareQueue)],
  [2, constantFrom("$x", "$y", "$z", "$dlx", "amq.mine").chain(declareExchange)],
  [2, record({ do: constant("checkExchange"), exchange })],
  [2, record({ do: constant("deleteExchange"), exchange, ifUnused: oneIn(2) })],
  [5, binding("bind")],
  [4, binding("unbind")],
);

function onChannel(actions: Arbitrary<Action>, channel = constantFrom(0, 0, 0, 0, 1, 2)): Arbitrary<Step> {
  return fc.noShrink(fc.tuple(actions, channel).map(([chosen, number]) => ({ channel: number, ...chosen })));
}

function list(step: Arbitrary<Step>, maxLength: number): Arbitrary<Step[]> {
  return fc.array(step, { maxLength, size: "max" });
}

/** Nearly always there, but shrinking can take it away. */
function usually(actions: Arbitrary<Action>): Arbitrary<Step[]> {
  return fc.option(onChannel(actions, constant(0)), { freq: 50 }).map((step) => (step ? [step] : []));
}

/** A topology, the channels' modes, and then anything. */
export const sequences: Arbitrary<Step[]> = fc
  .tuple(
    ...["$x", "$y", "$z", "$dlx"].map((name) => usually(declareExchange(name))),
    ...["$a", "$b", "$dead"].map((name) => usually(declareQueue(name))),
    usually(constant({ do: "bindQueue", source: "$dlx", destination: "$dead", key: "#", arguments: {} })),
    weighted([7, constant<Action[]>([])], [1, hashRoute]).map((steps) => steps.map((s) => ({ channel: 0, ...s }))),
    list(onChannel(binding("bind")), 10),
    list(onChannel(weighted<Action>([4, bare("confirm")], [1, bare("tx")], [4, qos])), 4),
    list(onChannel(action), 40),
    list(onChannel(action), 30),
  )
  .map((parts) => parts.flat());
