// A load process: the first message is its plan, and each later one calls a method of `Load`.
import { Load } from "./load.js";
import type { Call, Reply } from "./process.js";
import type { Plan } from "./senders.js";

const reply = (message: Reply): void => void process.send?.(message);

process.once("disconnect", () => process.exit());
process.once("message", (plan: Plan) => {
  const load = new Load(plan);
  process.on("message", ({ id, method, args }: Call) => {
    (Reflect.apply(load[method], load, args) as Promise<unknown>).then(
      (value) => reply({ id, value }),
      (error: Error) => reply({ id, error: error.message }),
    );
  });
});
