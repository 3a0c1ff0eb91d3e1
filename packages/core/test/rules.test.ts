import { decodeProperties, encodeProperties, tableFromPlain, tableToPlain } from "@warrenmq/wire";
import { describe, expect, test } from "vitest";
import { forgetDeaths, recordDeath } from "../dist/rules/death.js";
import {
  alternateOf,
  assertSameExchange,
  bindingIdentity,
  checkBinding,
  checkExchange,
} from "../dist/rules/exchange-arguments.js";
import { checkPattern, compilePattern } from "../dist/rules/pattern.js";
import { checkPolicy, policyFor } from "../dist/rules/policies.js";
import { assertSameQueue, checkQueue, queueSettings } from "../dist/rules/queue-arguments.js";

const QUORUM = { "x-queue-type": "quorum" };
const queue = (args = {}, more = {}) => ({
  name: "q",
  durable: true,
  autoDelete: false,
  arguments: tableFromPlain(args),
  ...more,
});
const exchange = (type, args = {}) => queue(args, { name: "x", type, internal: false });
const policy = (definition, more = {}) => ({
  name: "p",
  pattern: "",
  applyTo: "all",
  priority: 0,
  definition,
  ...more,
});

describe("queue arguments", () => {
  test.each([
    [{ "x-message-ttl": -1 }, "invalid arg 'x-message-ttl' for queue 'q' in vhost '/': value -1 is negative"],
    [{ "x-max-length": "5" }, "expected integer, got longstr"],
    [{ "x-max-length": 2n ** 60n }, "exceeds the maximum"],
    [{ "x-message-ttl": 315_360_000_001 }, "exceeds the maximum of 315360000000"],
    [{ "x-expires": 0 }, "value 0 is zero"],
    [{ "x-max-priority": 256 }, "exceeds the maximum of 255"],
    [{ "x-overflow": "z" }, "unsupported value 'z'"],
    [{ "x-dead-letter-routing-key": "k" }, "it needs 'x-dead-letter-exchange'"],
    [{ "x-retry-max-delay": 5 }, "it needs 'x-retry-max-attempts'"],
    [{ "x-queue-type": "stream" }, "unsupported queue type 'stream'"],
    [{ "x-max-age": "1D" }, "invalid arg 'x-max-age'"],
    [{ "x-delivery-limit": 1 }, "of queue type classic"],
    [{ ...QUORUM, "x-max-priority": 1 }, "of queue type quorum"],
  ])("refuses %o", (args, text) => {
    expect(() => checkQueue("/", queue(args))).toThrow(text);
  });

  test.each([
    [{ owner: "c" }, "exclusive-owner"],
    [{ autoDelete: true }, "auto-delete"],
    [{ durable: false }, "non-durable"],
  ])("a quorum queue cannot be %j", (flags, name) => {
    expect(() => checkQueue("/", queue(QUORUM, flags))).toThrow(`invalid property '${name}'`);
  });

  test("a redeclare may differ only where it may in RabbitMQ", () => {
    const current = queue({}, { arguments: new Map([["x-max-length", { type: "byte", value: 5 }]]) });
    const redeclare = (args, more?) => () => assertSameQueue("/", current, queue({ "x-max-length": 5, ...args }, more));
    expect(redeclare({ "x-queue-type": "classic", "x-consumer-timeout": 9, own: 1 })).not.toThrow();
    expect(redeclare({ "x-delivery-limit": 3 })).not.toThrow();
    expect(() => assertSameQueue("/", queue({}, { owner: "c" }), queue({}, { durable: false }))).not.toThrow();
    expect(redeclare({}, { durable: false })).toThrow("'durable' for queue 'q' in vhost '/': received 'false' but");
    expect(redeclare({ "x-max-length": 6 })).toThrow("received '6' but current is '5'");
    expect(redeclare({ "x-max-length": undefined })).toThrow("none but current is the value '5' of type 'byte'");
    expect(redeclare(QUORUM)).toThrow("received 'quorum' but current is 'classic'");
  });

  test("the lower number wins, and otherwise the argument", () => {
    const own = { "x-max-length": 5, "x-message-ttl": 2 ** 36, "x-dead-letter-exchange": "", "x-rate-limit": 3 };
    const imposed = { "max-length": 9, "message-ttl": 0, "dead-letter-exchange": "d", "retry-max-attempts": 4 };
    expect(queueSettings(queue(own), policy(imposed))).toEqual({
      type: "classic",
      maxLength: 5,
      messageTtlMs: 0,
      deadLetterExchange: "",
      consumerTimeoutMs: 1_800_000,
      rateLimit: { count: 3, intervalMs: 1000 },
      retry: { maxAttempts: 4, initialDelayMs: 1000, maxDelayMs: 60_000 },
    });
  });

  test.each([
    [{}, undefined, 20],
    [{ "x-delivery-limit": -1 }, undefined, undefined],
    [{ "x-delivery-limit": -1 }, 3, 3],
    [{ "x-retry-max-attempts": 50 }, undefined, undefined],
  ])("a quorum queue with %j and a policy of %s has the delivery limit %s", (args, imposed, limit) => {
    expect(queueSettings(queue({ ...QUORUM, ...args }), policy({ "delivery-limit": imposed })).deliveryLimit).toBe(
      limit,
    );
  });
});

describe("exchanges and bindings", () => {
  const binding = (routingKey, args = {}, destination = "q") => ({
    source: "x",
    destinationType: "queue",
    destination,
    routingKey,
    arguments: tableFromPlain(args),
  });

  test("bad ones are refused by name", () => {
    expect(() => checkExchange("/", exchange("zz"))).toThrow("unknown exchange type 'zz'");
    expect(() => checkExchange("/", exchange("x-delayed-message"))).toThrow("x-delayed-type");
    expect(() => checkExchange("/", exchange("topic", { "alternate-exchange": 1 }))).toThrow("invalid type 'long'");
    expect(() => checkExchange("/", exchange("x-consistent-hash", { "hash-property": "z" }))).toThrow("Unsupported");
    expect(() => assertSameExchange("/", exchange("topic"), exchange("direct"))).toThrow("inequivalent arg 'type'");
    expect(() => checkBinding(exchange("headers"), binding("", { "x-match": "z" }))).toThrow("Invalid x-match");
    expect(() => checkBinding(exchange("x-consistent-hash"), binding("1.5"))).toThrow("must be an integer");
    expect(() => checkBinding(exchange("x-consistent-hash"), binding("0"))).toThrow("greater than 0");
  });

  test("an alternate comes from the argument, then from the policy", () => {
    const imposed = policy({ "alternate-exchange": "b" });
    expect(alternateOf(exchange("topic", { "alternate-exchange": "a" }), imposed)).toBe("a");
    expect(alternateOf(exchange("topic"), imposed)).toBe("b");
  });

  test("identity ignores argument order and cannot be forged by a name", () => {
    expect(bindingIdentity(binding("k", { a: 1, b: 2 }))).toBe(bindingIdentity(binding("k", { b: 2, a: 1 })));
    expect(bindingIdentity(binding('a","b'))).not.toBe(bindingIdentity(binding("b", {}, 'q","a')));
  });
});

describe("policies", () => {
  test.each([
    [policy({ "ha-mode": "all" }), "'ha-mode' is not a policy setting"],
    [policy({ "max-priority": 5 }), "'max-priority' is not a policy setting"],
    [policy({ "max-length": "5" }), 'expected integer, got "5"'],
    [policy({}), "empty"],
    [policy({ expires: 1 }, { pattern: "(" }), "invalid regular expression"],
    [policy({ expires: 1 }, { applyTo: "constructor" }), "apply-to"],
  ])("refuses %j", (bad, text) => {
    expect(() => checkPolicy(bad)).toThrow(text);
  });

  test("the highest priority that suits the type applies", () => {
    const policies = [
      policy({ expires: 1 }, { name: "b" }),
      policy({ expires: 1 }, { name: "a" }),
      policy({ "delivery-limit": 1 }, { name: "quorum", applyTo: "queues", priority: 1 }),
      policy({ expires: 1 }, { name: "other", pattern: "^z", priority: 2 }),
    ];
    const chosen = ["classic", "quorum", "exchange"].map((kind) => policyFor(policies, "q", kind).name);
    expect(chosen).toEqual(["a", "quorum", "a"]);
  });

  test.each([
    ["^(?!amq\\.).*", "mine", "amq.x"],
    ["^((?!tmp).)*$", "mine", "a.tmp"],
    ["^(?!(amq|tmp)\\.)(a|b).*", "a1", "tmp.a"],
    ["(?i)\\AORDERS[[:digit:]]", "orders1", "orders"],
    ["^(?!amq\\.|.*\\.dead$).*", "mine", "a.dead"],
    ["^(a+)+$", "aaa", `${"a".repeat(254)}!`],
  ])("the pattern %s", (source, match, miss) => {
    expect([match, miss].map(compilePattern(source))).toEqual([true, false]);
  });

  test.each([
    "^(?!b)(a+)+$",
    "(?=a)(a|a)*$",
    "(?=a).*.*.*.*!",
    `(?=a)${"a?".repeat(40)}!`,
    `^(?=a)${`(${"a|".repeat(200)}a)`.repeat(3)}!`,
    "(a)\\1",
  ])("refuses %s, which could backtrack for long", (source) => {
    expect(() => compilePattern(source)).toThrow("invalid regular expression");
  });
});

describe("deaths", () => {
  const headersOf = (properties) => tableToPlain(decodeProperties(properties).headers);
  const die = (properties, name, reason, more = {}) =>
    recordDeath({ exchange: "e", routingKey: "k", properties }, { queue: name, reason, timeMs: 5500, ...more });
  const fresh = encodeProperties({ expiration: "9", headers: tableFromPlain({ CC: ["c"], "x-delay": 5, own: 1 }) });

  test("counts by queue and reason, latest first", () => {
    let properties = die(fresh, "a", "rejected", { routingKeyOverride: "o" }).properties;
    properties = die(properties, "b", "expired").properties;
    properties = die(properties, "a", "rejected", { timeMs: 9000, error: "é".repeat(999), attempts: 3 }).properties;
    const shared = { exchange: "e", time: new Date(5000) };
    expect(decodeProperties(properties).expiration).toBeUndefined();
    expect(headersOf(properties)).toEqual({
      own: 1,
      "x-death": [
        { ...shared, queue: "a", reason: "rejected", count: 2, "routing-keys": ["k", "c"], "original-expiration": "9" },
        { ...shared, queue: "b", reason: "expired", count: 1, "routing-keys": ["k"] },
      ],
      "x-first-death-exchange": "e",
      "x-first-death-queue": "a",
      "x-first-death-reason": "rejected",
      "x-last-death-exchange": "e",
      "x-last-death-queue": "a",
      "x-last-death-reason": "rejected",
      "x-error": "é".repeat(512),
      "x-attempts": 3,
    });
    expect(Object.keys(headersOf(forgetDeaths(properties)))).toEqual(["own", "x-error", "x-attempts"]);
  });

  test("only a cycle without a reject is closed", () => {
    const expired = die(die(fresh, "a", "expired").properties, "b", "maxlen");
    expect(["a", "b", "c"].map(expired.closesCycle)).toEqual([true, true, false]);
    const retried = die(die(fresh, "a", "rejected").properties, "b", "expired");
    expect(["a", "b"].map(retried.closesCycle)).toEqual([false, true]);
  });
});

describe("a pattern that a user gives", () => {
  test.each([
    ".{0,1000}".repeat(450),
    `(${"a?".repeat(100)}){100}`,
    `(${"a?".repeat(100)})\\Q\\E(?i){100}`,
    `(${"a?".repeat(100)}[[:alpha:](]){100}`,
    `\\Q[\\E${".{1000}".repeat(9)}]`,
    "\\pL".repeat(1000),
    `(?i)${"[B-\\x{1e942}]".repeat(9)}`,
  ])("is refused by its compiled size (%#)", (source) => {
    expect(() => checkPattern(source)).toThrow("too large");
  });

  test("may list many names, or count characters", () => {
    const names = Array.from({ length: 400 }, (_, n) => `queue${n}`);
    expect(checkPattern(`^(${names.join("|")})$`)("queue399")).toBe(true);
    expect(checkPattern("^(\\pL{1,8}-){2}[0-9a-f]{1,255}$")("é-b-0f")).toBe(true);
  });
});
