import { mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { toSvg } from "./chart.js";
import { fillPage, toMarkdown } from "./markdown.js";
import type { Results } from "./results.js";

export interface Outputs {
  readonly json?: string;
  readonly markdown?: string;
  readonly svg?: string;
  readonly docs?: true;
}

const inCheckout = (path: string): string => fileURLToPath(new URL(`../../../../${path}`, import.meta.url));

export const newResultsFile = (): string =>
  inCheckout(`bench-results/${new Date().toISOString().replace(/[:.]/g, "-")}.json`);

export function readResults(file: string): Results {
  const results = JSON.parse(readFileSync(file, "utf8")) as Results | null;
  if (!results?.settings) throw new Error(`${file} does not hold the results of a run`);
  return results;
}

/** Whole or not at all, since the run may be killed at any moment. */
function replace(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(`${file}.new`, text);
  renameSync(`${file}.new`, file);
}

export function writeOutputs(results: Results, { json, markdown, svg, docs }: Outputs): void {
  if (json) replace(json, `${JSON.stringify(results, null, 2)}\n`);
  if (markdown) replace(markdown, toMarkdown(results));
  if (svg) replace(svg, toSvg(results));
  if (!docs) return;
  const page = inCheckout("docs/performance.md");
  replace(page, fillPage(readFileSync(page, "utf8"), results));
  replace(inCheckout("docs/images/performance.svg"), toSvg(results));
}
