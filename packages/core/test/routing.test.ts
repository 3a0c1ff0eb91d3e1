import { tableFromPlain } from "@warrenmq/wire";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Router } from "../dist/routing/router.js";

const exchange = (name, type, args = {}) => ({
  name,
  type,
  durable: true,
  autoDelete: false,
  internal: false,
  arguments: tableFromPlain(args),
});
const binding = (source, destination, routingKey = "", args = {}, destinationType = "queue") => ({
  source,
  destination,
  destinationType,
  routingKey,
  arguments: args instanceof Map ? args : tableFromPlain(args),
});
const link = (source, destination, key = "") => binding(source, destination, key, {}, "exchange");
const message = (properties = {}, extraKeys = []) => ({ extraKeys, properties: () => properties });
const withHeaders = (headers) => message({ headers: tableFromPlain(headers) });
const opaque = { extraKeys: [], properties: () => expect.unreachable("the properties were decoded") };

function routerOf(type, bindings, args = {}) {
  const router = new Router();
  router.setExchange(exchange("x", type, args), undefined);
  for (const one of bindings) router.addBinding(one);
  return router;
}
const routed = (router, key, routable = opaque, from = "x") => [...router.route(from, key, routable)].sort();

describe("topic", () => {
  const keys = ["", ".", "a", "a.", ".a", "a.b", "a..b", "a.b.c", "*", "ab"];
  test.each([
    ["", [""]],
    ["#", keys],
    ["#.#", keys],
    ["*.#", keys.slice(1)],
    ["*", ["a", "*", "ab"]],
    ["*.*", [".", "a.", ".a", "a.b"]],
    ["a*", []],
    ["a.*", ["a.", "a.b"]],
    ["a.#", ["a", "a.", "a.b", "a..b", "a.b.c"]],
    ["#.a", ["a", ".a"]],
    ["a.*.b", ["a..b"]],
    ["a.#.b", ["a.b", "a..b"]],
  ])("'%s' matches what it does in RabbitMQ", (pattern, expected) => {
    const router = routerOf("topic", [binding("x", "q", pattern)]);
    expect(keys.filter((key) => routed(router, key).length > 0)).toEqual(expected);
  });

  test("agrees with a naive matcher while bindings come and go", async () => {
    const words = (key) => (key === "" ? [] : key.split("."));
    const naive = ([head, ...rest], key) => {
      if (head === undefined) return key.length === 0;
      if (head === "#") return naive(rest, key) || (key.length > 0 && naive([head, ...rest], key.slice(1)));
      return key.length > 0 && (head === "*" || head === key[0]) && naive(rest, key.slice(1));
    };
    const dotted = fc.array(fc.constantFrom("a", "b", "", "*", "#"), { maxLength: 4 }).map((list) => list.join("."));
    const step = fc.tuple(fc.boolean(), fc.nat(), dotted, fc.constantFrom("p", "q", "r", "s"));
    const property = fc.property(fc.array(step, { maxLength: 25 }), fc.array(dotted), (steps, sent) => {
      const router = routerOf("topic", []);
      let live = [];
      for (const [add, pick, pattern, queue] of steps) {
        const changed = add ? binding("x", queue, pattern) : { ...(live[pick % live.length] ?? binding("x", "no")) };
        live = live.filter((one) => one.routingKey !== changed.routingKey || one.destination !== changed.destination);
        if (add) live.push(changed);
        router[add ? "addBinding" : "removeBinding"](changed);
        for (const key of sent) {
          const expected = live.filter((one) => naive(words(one.routingKey), words(key))).map((one) => one.destination);
          expect(routed(router, key)).toEqual([...new Set(expected)].sort());
        }
      }
    });
    await fc.assert(property, { seed: 7, numRuns: 300 });
  });

  test("finishes on a pattern that backtracking never would", () => {
    const router = routerOf("topic", [binding("x", "q", `${"#.a.".repeat(60)}b`)]);
    expect(routed(router, `${"a.".repeat(126)}c`)).toEqual([]);
    expect(routed(router, `${"a.".repeat(126)}b`)).toEqual(["q"]);
  });
});

describe("headers", () => {
  test.each([
    [{}, {}, true],
    [{ "x-match": "any" }, { a: 1 }, false],
    [{ a: 1, b: 2 }, { a: 1 }, false],
    [{ a: 1, b: 2 }, { b: 2, a: 1, c: 3 }, true],
    [{ "x-match": "any", a: 1, b: 2 }, { b: 2 }, true],
    [{ "x-match": "any", "x-k": 1 }, { "x-k": 1 }, false],
    [{ "x-match": "any-with-x", "x-k": 1 }, { "x-k": 1 }, true],
    [{ "x-match": "all", "x-k": 1 }, {}, true],
    [{ "x-match": "all-with-x", "x-k": 1 }, {}, false],
    [{ a: null }, { a: "anything" }, true],
    [{ a: null }, { b: 1 }, false],
    [{ a: 1 }, { a: "1" }, false],
    [{ a: 1 }, { a: true }, false],
    [{ a: "é" }, { a: Buffer.from("é") }, true],
    [{ a: [1, "x"] }, { a: [1, "x"] }, true],
    [{ a: ["x,s1:y"] }, { a: ["x", "y"] }, false],
  ])("%j against %j: %s", (args, headers, matches) => {
    const router = routerOf("headers", [binding("x", "q", "", args)]);
    expect(routed(router, "", withHeaders(headers))).toEqual(matches ? ["q"] : []);
    router.removeBinding(binding("x", "q", "", args));
    expect(routed(router, "", withHeaders(headers))).toEqual([]);
  });

  test("integer widths are equal, and 1.0 is not 1", () => {
    const one = (type) => new Map([["a", { type, value: 1 }]]);
    const router = routerOf("headers", [binding("x", "int", "", one("byte")), binding("x", "real", "", one("double"))]);
    expect(routed(router, "", withHeaders({ a: 1 }))).toEqual(["int"]);
  });
});

describe("consistent hash", () => {
  const weighted = [binding("x", "q1", "1"), binding("x", "q2", "1"), binding("x", "q3", "2")];
  const spread = (router) => Array.from({ length: 8000 }, (_, key) => routed(router, `${key}`).join());

  test("follows the weights, whatever the order of binding", () => {
    const chosen = spread(routerOf("x-consistent-hash", weighted));
    const share = (queue) => chosen.filter((name) => name === queue).length / chosen.length;
    expect(["q1", "q2", "q3"].map(share)).toEqual([0.25, 0.25, 0.5].map((part) => expect.closeTo(part, 1.5)));
    expect(spread(routerOf("x-consistent-hash", weighted.toReversed()))).toEqual(chosen);
  });

  test("an unbind moves only that queue's keys", () => {
    const router = routerOf("x-consistent-hash", weighted);
    const before = spread(router);
    router.removeBinding(weighted[0]);
    expect(spread(router).every((now, key) => now !== "q1" && (now === before[key] || before[key] === "q1"))).toBe(
      true,
    );
  });

  test.each([
    [{ "hash-header": "user" }, (id) => withHeaders({ user: id })],
    [{ "hash-property": "message_id" }, (id) => message({ messageId: id })],
  ])("%j hashes that in place of the key", (args, make) => {
    const router = routerOf("x-consistent-hash", weighted, args);
    const ids = Array.from({ length: 50 }, (_, id) => `${id}`);
    expect(new Set(ids.flatMap((id) => routed(router, id, make("same")))).size).toBe(1);
    expect(new Set(ids.flatMap((id) => routed(router, "same", make(id)))).size).toBe(3);
  });
});

describe("the router", () => {
  test("gives one copy a queue for the key, CC and BCC together", () => {
    const router = routerOf("direct", [binding("x", "p", "a"), binding("x", "p", "b"), binding("x", "q", "b")]);
    expect(routed(router, "a")).toEqual(["p"]);
    expect(routed(router, "a", message({}, ["b", "none"]))).toEqual(["p", "q"]);
    expect(routed(router, "a", message({}, ["b", "a"]), "")).toEqual(["a", "b"]);
  });

  test("follows exchange-to-exchange bindings round a cycle, loaded in any order", () => {
    const router = routerOf("fanout", [link("x", "y"), link("y", "x", "k"), binding("y", "q", "k"), binding("x", "q")]);
    router.addBinding(binding("y", "r", "k"));
    router.setExchange(exchange("y", "x-delayed-message", { "x-delayed-type": "direct" }), undefined);
    expect(routed(router, "k")).toEqual(["q", "r"]);
    expect(routed(router, "other")).toEqual(["q"]);
  });

  test("uses the alternate only when no binding of that exchange matches", () => {
    const router = routerOf("direct", [binding("x", "q", "k"), link("x", "empty", "e"), binding("spare", "lost")]);
    router.setExchange(exchange("empty", "fanout"), undefined);
    router.setExchange(exchange("spare", "fanout"), "x");
    router.setExchange(exchange("x", "direct"), "spare");
    expect(["k", "e", "other"].map((key) => routed(router, key))).toEqual([["q"], [], ["lost"]]);
    router.removeBinding(binding("spare", "lost"));
    expect(routed(router, "other")).toEqual([]);
  });

  test("an exchange that is removed and set again has no bindings", () => {
    const router = routerOf("fanout", [binding("x", "q")]);
    router.removeExchange("x");
    router.setExchange(exchange("x", "fanout"), undefined);
    expect(routed(router, "")).toEqual([]);
  });
});
