import { expect, test } from "vitest";
import manifest from "../../../package.json" with { type: "json" };
import { VERSION } from "../dist/index.js";

test("the version that programs report is the package's", () => {
  expect(VERSION).toBe(manifest.version);
});
