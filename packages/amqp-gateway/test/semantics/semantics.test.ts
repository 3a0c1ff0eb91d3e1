import { deployments } from "@warrenmq/testkit";
import { describe } from "vitest";
import { useGateway } from "../fixture.js";
import { consumersSuite } from "./consumers.suite.js";
import { deadLettersSuite } from "./dead-letters.suite.js";
import { gatewayDeathSuite } from "./gateway-death.suite.js";
import { largeBodiesSuite } from "./large-bodies.suite.js";
import { queuesSuite } from "./queues.suite.js";
import { routingSuite } from "./routing.suite.js";
import { timersSuite } from "./timers.suite.js";
import { toolsFor } from "./tools.js";

describe.each(deployments)("on $name", ({ start }) => {
  const site = useGateway(start);
  const tools = toolsFor(site);
  describe("routing", () => routingSuite(site, tools));
  describe("queues", () => queuesSuite(site, tools));
  describe("timers", () => timersSuite(site, tools));
  describe("dead letters", () => deadLettersSuite(site, tools));
  describe("consumers", () => consumersSuite(site, tools));
  describe("a gateway's death", () => gatewayDeathSuite(site, tools));
  describe("large bodies", () => largeBodiesSuite(site, tools));
});
