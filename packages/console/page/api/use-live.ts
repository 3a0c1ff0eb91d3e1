import { useEffect, useState } from "preact/hooks";
import { type ApiError, request, revision } from "./client.js";

export interface Live<Data> {
  data?: Data;
  error?: ApiError;
}

interface LiveOptions {
  /** The pause between reads, 2 s by default. With `false`, it reads again only after a change. */
  everyMs?: number | false;
  /** Makes the read a POST. */
  body?: unknown;
}

/** A costly read is repeated less often, so that an open page takes a small share of the broker. */
const PAUSE_PER_READ_TIME = 10;

/** Reads an address and keeps it fresh while the tab is visible. The last answer stays until the next arrives. */
export function useLive<Data>(path: string | undefined, { everyMs = 2000, body }: LiveOptions = {}): Live<Data> {
  const [live, setLive] = useState<Live<Data>>({});

  useEffect(() => {
    if (path === undefined) return;
    const stop = new AbortController();
    let timer: number | undefined;

    const read = async (): Promise<void> => {
      const startedAt = performance.now();
      const next = await request<Data>(body ? "POST" : "GET", path, body, stop.signal).then(
        (data): Live<Data> => ({ data }),
        (error: ApiError): Live<Data> => ({ error }),
      );
      if (stop.signal.aborted) return;
      const isOutage = next.error && (next.error.status === 0 || next.error.status >= 500);
      setLive((last) => (isOutage ? { ...last, ...next } : next));
      if (!everyMs && !isOutage) return;
      const pauseMs = Math.max(everyMs || 2000, (performance.now() - startedAt) * PAUSE_PER_READ_TIME);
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
  }, [path, everyMs, JSON.stringify(body), revision.use()]);

  return live;
}
