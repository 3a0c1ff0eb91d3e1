import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { ApiError } from "../api/client.js";
import { staleReads } from "../api/use-live.js";
import { timeOfDay } from "../format.js";
import { createStore } from "../store.js";

const READING_MS_PER_CHARACTER = 60;

const toast = createStore<{ message: string } | undefined>(undefined);

export const announce = (message: string): void => toast.set({ message });

export function Toast(): JSX.Element {
  const current = toast.use();
  useEffect(() => {
    if (!current) return;
    const timer = setTimeout(() => toast.set(undefined), 4000 + READING_MS_PER_CHARACTER * current.message.length);
    return () => clearTimeout(timer);
  }, [current]);
  useEffect(() => () => toast.set(undefined), []);
  return <output class="toast">{current?.message}</output>;
}

export function Problem({ error }: { error?: Error }): JSX.Element {
  return (
    <p class="problem" role="alert" hidden={!error}>
      {error?.message}
    </p>
  );
}

/** While this shows, the rest of the page is greyed. */
export function StaleNotice(): JSX.Element | null {
  const reads = staleReads.use();
  if (reads.length === 0) return null;
  const times = reads.flatMap(({ readAt }) => readAt ?? []);
  // The server's own reason says more than its silence.
  const { error } = reads.find((read) => read.error?.status) ?? reads[0] ?? {};
  return (
    <p class="problem stale" role="alert">
      Not live. {error?.message} {times.length > 0 && `Figures are from ${timeOfDay(Math.min(...times))}.`}
    </p>
  );
}

/** Why a read failed. An outage is left to the `StaleNotice`. */
export function ReadProblem({ error }: { error?: ApiError }): JSX.Element {
  return <Problem error={error?.isOutage ? undefined : error} />;
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>;
}
