import { TopicMatcher } from "@warrenmq/core";
import { defineExchange } from "@warrenmq/worker-sdk";
import * as fc from "fast-check";
import { expect, it } from "vitest";
import { z } from "zod";

const dotted = (...words) => fc.array(fc.constantFrom(...words), { maxLength: 5 }).map((list) => list.join("."));

it("gives a binding the schemas of just the keys that the broker routes to it", async () => {
  const property = fc.property(dotted("a", "b", "", "*", "#"), dotted("a", "b", ""), (pattern, key) => {
    const matcher = new TopicMatcher();
    matcher.add({ source: "", destinationType: "queue", destination: "q", routingKey: pattern, arguments: new Map() });
    // The pattern is a key too, since a binding that matches nothing is refused.
    const exchange = defineExchange("e", { type: "topic", messages: { [key]: z.any(), [pattern]: z.any() } });
    expect(exchange.on(pattern).keys.includes(key)).toBe(matcher.match(key).queues.length > 0);
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});
