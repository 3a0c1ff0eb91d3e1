import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";
import { createStore } from "../store.js";

const toast = createStore<{ message: string } | undefined>(undefined);

export const announce = (message: string): void => toast.set({ message });

export function Toast(): JSX.Element {
  const current = toast.use();
  useEffect(() => {
    if (!current) return;
    const timer = setTimeout(() => toast.set(undefined), 5000);
    return () => clearTimeout(timer);
  }, [current]);
  return <output class="toast">{current?.message}</output>;
}

export function Problem({ error }: { error?: Error }): JSX.Element {
  return (
    <p class="problem" role="alert" hidden={!error}>
      {error?.message}
    </p>
  );
}

export function Empty({ children }: { children: ComponentChildren }): JSX.Element {
  return <p class="empty">{children}</p>;
}
