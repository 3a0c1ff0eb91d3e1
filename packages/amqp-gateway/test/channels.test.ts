import { deployments } from "@warrenmq/testkit";
import { describe } from "vitest";
import { consumingSuite } from "./consuming.suite.js";
import { firehoseSuite } from "./firehose.suite.js";
import { useGateway } from "./fixture.js";
import { pressureSuite } from "./pressure.suite.js";
import { publishingSuite } from "./publishing.suite.js";
import { readAheadSuite } from "./read-ahead.suite.js";

describe.each(deployments)("on $name", ({ start }) => {
  const site = useGateway(start);
  publishingSuite(site);
  consumingSuite(site);
  readAheadSuite(site);
  firehoseSuite(site);
  pressureSuite(site);
});
