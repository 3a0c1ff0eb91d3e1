import type { PendingCursor, PendingPage } from "./consumer-operations.js";

/** The refs of all that Redis says a subscription holds. Undefined if a page was refused. */
export async function listPending(
  readPage: (cursor: PendingCursor | undefined) => Promise<PendingPage | undefined>,
): Promise<Set<string> | undefined> {
  const pending = new Set<string>();
  let cursor: PendingCursor | undefined;
  do {
    const page = await readPage(cursor);
    if (!page) return undefined;
    for (const ref of page.refs ?? []) pending.add(ref);
    cursor = page.cursor;
  } while (cursor);
  return pending;
}
