// What RabbitMQ answered, kept so that the tests can compare without it.

import { readFile, writeFile } from "node:fs/promises";
import type { Answers } from "./answers.js";

const FILE = new URL("../../test/rabbitmq-http.jsonl", import.meta.url);

export function record(answers: Answers): Promise<void> {
  const lines = Object.entries(answers).map(([request, { outcome, fields }]) =>
    JSON.stringify([request, outcome, fields]),
  );
  return writeFile(FILE, `${lines.join("\n")}\n`);
}

export async function readRecording(): Promise<Answers> {
  const lines = (await readFile(FILE, "utf8")).trim().split("\n");
  return Object.fromEntries(
    lines.map((line) => JSON.parse(line)).map(([request, outcome, fields]) => [request, { outcome, fields }]),
  );
}
