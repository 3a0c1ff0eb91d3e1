// A load process: each message calls a method of `Load`.
import { Load } from "./load.js";
import type { Call, Reply } from "./process.js";

const load = new Load();
const reply = (message: Reply): void => void process.send?.(message);

process.once("disconnect", () => process.exit());
// An exit, unlike death by a signal, writes the CPU profile.
process.once("SIGTERM", () => process.exit());
process.on("message", ({ id, method, args }: Call) => {
  (Reflect.apply(load[method], load, args) as Promise<unknown>).then(
    (value) => reply({ id, value }),
    (error: Error) => reply({ id, error: error.message }),
  );
});
