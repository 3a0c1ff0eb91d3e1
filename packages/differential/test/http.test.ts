import { startWarren } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";
import { collectAnswers } from "../dist/http/answers.js";
import { findDifferences } from "../dist/http/differences.js";
import { readRecording } from "../dist/http/recording.js";

test("the management API answers with the statuses, fields and types that RabbitMQ's did", async () => {
  const warren = await startWarren();
  onTestFinished(async () => void (await warren.stop()));
  expect(findDifferences(await readRecording(), await collectAnswers(warren))).toEqual([]);
}, 120_000);

test("another status, a missing field and another type are each a difference", () => {
  const expected = {
    a: { outcome: "201", fields: {} },
    b: { outcome: "200", fields: { ".x": "number", ".y": "list" } },
  };
  const given = { a: { outcome: "204", fields: {} }, b: { outcome: "200", fields: { ".x": "string", ".z": "list" } } };
  expect(findDifferences(expected, given)).toEqual([
    "a: RabbitMQ answers 201, Warren 204",
    "b: body.x is number in RabbitMQ, string in Warren",
    "b: body.y is list in RabbitMQ, nothing in Warren",
  ]);
});
