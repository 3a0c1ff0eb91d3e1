import { useEffect, useState } from "preact/hooks";
import { createStore } from "../store.js";
import { ApiError, request, revision } from "./client.js";

export interface Live<Data> {
  data?: Data;
  error?: ApiError;
  /** When `data` was read. */
  readAt?: number;
  /** `data` answers an earlier question, and the answer to this one is on its way. */
  isOutdated?: boolean;
}

interface LiveOptions<Data> {
  /** The pause between reads, 2 s by default. */
  everyMs?: number;
  /** After such an answer, it reads again only when something is changed. */
  until?(data: Data): boolean;
  /** Makes the read a POST. */
  body?: unknown;
}

/** A costly read is repeated less often, so that an open page takes a small share of the broker. */
const PAUSE_PER_READ_TIME = 10;
/** A read that takes longer goes on, but what it was to renew counts as stale. */
const OVERDUE_MS = 4000;

/** The reads on show that an outage keeps from being renewed. */
export const staleReads = createStore<readonly Live<unknown>[]>([]);

/** Reads an address and keeps it fresh while the tab is visible. The last answer stays until the next arrives. */
export function useLive<Data>(path: string | undefined, options: LiveOptions<Data> = {}): Live<Data> {
  const { everyMs = 2000, until, body } = options;
  const question = JSON.stringify([path, body]);
  const [live, setLive] = useState<Live<Data> & { question?: string }>({});

  useEffect(() => {
    if (path === undefined) return;
    const stop = new AbortController();
    let timer: number | undefined;
    let isDown = false;

    const show = (next: Live<Data>): void =>
      setLive((last) => ({ ...(next.error?.isOutage && last.question === question && last), ...next, question }));
    const read = async (): Promise<void> => {
      const startedAt = performance.now();
      timer = setTimeout(
        () => isDown || show({ error: new ApiError(0, "The server is not answering.", true) }),
        OVERDUE_MS,
      );
      const next = await request<Data>(body ? "POST" : "GET", path, body, { signal: stop.signal }).then(
        (data): Live<Data> => ({ data, readAt: Date.now() }),
        (error: ApiError): Live<Data> => ({ error }),
      );
      if (stop.signal.aborted) return;
      clearTimeout(timer);
      isDown = Boolean(next.error?.isOutage);
      show(next);
      if (next.data && until?.(next.data)) return;
      const pauseMs = isDown ? 2000 : Math.max(everyMs, (performance.now() - startedAt) * PAUSE_PER_READ_TIME);
      timer = setTimeout(readWhenVisible, Math.min(pauseMs, 30_000));
    };
    const readWhenVisible = (): void => {
      if (!document.hidden) void read();
      else document.addEventListener("visibilitychange", readWhenVisible, { once: true, signal: stop.signal });
    };

    void read();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [question, everyMs, revision.use()]);

  useEffect(() => {
    if (!live.error?.isOutage) return;
    staleReads.set([...staleReads.get(), live]);
    return () => staleReads.set(staleReads.get().filter((other) => other !== live));
  }, [live]);

  return live.question === question ? live : { data: live.data, isOutdated: true };
}
