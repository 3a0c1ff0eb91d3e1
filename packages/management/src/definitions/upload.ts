import { once } from "node:events";
import { Worker } from "node:worker_threads";
import { badRequest } from "../http/errors.js";

export interface Upload {
  readonly bytes: Uint8Array;
  readonly contentType: string | undefined;
}

/** What the thread answers each time that it is asked. */
export type Piece =
  | { readonly field: string; readonly json: string }
  | { readonly section: string; readonly entries: string }
  | { readonly refusal: string }
  | null;

/** Parsing a large file takes seconds, so a thread does it, and hands the document over a piece at a time. */
export async function readUpload(upload: Upload): Promise<Record<string, unknown>> {
  const { buffer, byteLength } = upload.bytes;
  const thread = new Worker(new URL("./upload-main.js", import.meta.url), {
    workerData: upload,
    // A small body lies in memory that it shares with others.
    transferList: buffer.byteLength === byteLength ? [buffer as ArrayBuffer] : [],
  });
  const fields = new Map<string, unknown>();
  try {
    for (;;) {
      thread.postMessage("next");
      const [piece] = (await once(thread, "message")) as [Piece];
      if (!piece) return Object.fromEntries(fields);
      if ("refusal" in piece) throw badRequest(piece.refusal);
      if ("field" in piece) fields.set(piece.field, JSON.parse(piece.json));
      else for (const entry of JSON.parse(piece.entries)) (fields.get(piece.section) as unknown[]).push(entry);
    }
  } finally {
    await thread.terminate();
  }
}
