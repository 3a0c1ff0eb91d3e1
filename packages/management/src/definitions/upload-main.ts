// The thread that parses uploaded definitions.

import { parentPort, workerData } from "node:worker_threads";
import { parseDefinitionsFile } from "@warrenmq/admin";
import { WarrenError } from "@warrenmq/base";
import type { Piece, Upload } from "./upload.js";

/** Each entry is checked and stored in one step. */
const MAX_ENTRY_LENGTH = 128 * 1024;
const MAX_ENTRIES = 1_000_000;
const MAX_FIELDS = 100;
const PIECE_LENGTH = 128 * 1024;

const invalid = (reason: string): WarrenError => new WarrenError("invalid_argument", reason);

/** The document is the body, or the `file` field of a form, as `curl -F` sends it. */
async function fileIn({ bytes, contentType }: Upload): Promise<Buffer> {
  if (!contentType?.startsWith("multipart/form-data")) return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const form = await new Response(bytes, { headers: { "content-type": contentType } })
    .formData()
    .catch(() => undefined);
  const file = form?.get("file");
  if (!file) throw invalid("The form must hold the definitions in a field named 'file'");
  return Buffer.from(await new Blob([file]).arrayBuffer());
}

function entryJson(value: unknown, place: string): string {
  const json = JSON.stringify(value);
  if (json.length + place.length <= MAX_ENTRY_LENGTH) return json;
  throw invalid(`${place.slice(0, 255)}: an entry may have ${MAX_ENTRY_LENGTH} characters at most`);
}

function* piecesOf(document: unknown): Generator<Piece> {
  if (typeof document !== "object" || document === null || Array.isArray(document)) {
    throw invalid("the definitions: expected an object");
  }
  const fields = Object.entries(document);
  if (fields.length > MAX_FIELDS) throw invalid(`the definitions have more than ${MAX_FIELDS} sections`);
  if (fields.reduce((sum, [, value]) => sum + (Array.isArray(value) ? value.length : 0), 0) > MAX_ENTRIES) {
    throw invalid(`the definitions have more than ${MAX_ENTRIES} entries`);
  }
  for (const [field, value] of fields) {
    const entries: unknown[] = Array.isArray(value) ? value : [];
    yield { field, json: entryJson(Array.isArray(value) ? [] : value, field) };
    for (let index = 0; index < entries.length; ) {
      let json = "";
      for (; index < entries.length && json.length < PIECE_LENGTH; index++) {
        json += `,${entryJson(entries[index], `${field}[${index}]`)}`;
      }
      yield { section: field, entries: `[${json.slice(1)}]` };
    }
  }
}

let pieces: Generator<Piece> | undefined;

parentPort?.on("message", async () => {
  try {
    pieces ??= piecesOf(parseDefinitionsFile(await fileIn(workerData)));
    parentPort?.postMessage(pieces.next().value ?? null);
  } catch (error) {
    if (!(error instanceof WarrenError)) throw error;
    parentPort?.postMessage({ refusal: error.message });
  }
});
