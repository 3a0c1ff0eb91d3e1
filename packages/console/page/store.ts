import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside any component; `use` redraws its caller when it changes. */
export interface Store<Value> {
  get(): Value;
  set(value: Value): void;
  use(): Value;
}

export function createStore<Value>(initial: Value, onSet?: (value: Value) => void): Store<Value> {
  let current = initial;
  const listeners = new Set<(value: Value) => void>();
  return {
    get: () => current,
    set(value) {
      current = value;
      onSet?.(value);
      for (const listener of listeners) listener(value);
    },
    use() {
      const [, redraw] = useState(current);
      useLayoutEffect(() => {
        listeners.add(redraw);
        return () => void listeners.delete(redraw);
      }, []);
      return current;
    },
  };
}

/** A store that the browser keeps between visits. */
function rememberedStore(key: string): Store<string> {
  return createStore(localStorage.getItem(key) ?? "", (value) => localStorage.setItem(key, value));
}

/** Empty when signed out. */
export const token = rememberedStore("warren.token");
/** Why the server ended the last login, if it did. */
export const signOutReason = createStore<Error | undefined>(undefined);
/** Empty for all vhosts. */
export const chosenVhost = rememberedStore("warren.vhost");
/** Empty to follow the system. */
export const theme = rememberedStore("warren.theme");

// Signing out in one tab signs out the others.
addEventListener("storage", (event) => event.key === "warren.token" && token.set(event.newValue ?? ""));
