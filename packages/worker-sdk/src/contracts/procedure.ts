import { check, checkOptions, type Rule } from "../options.js";
import { SCHEMA, type Schema } from "./schema.js";

export interface ProcedureOptions<Input extends Schema = Schema, Output extends Schema = Schema> {
  /** Checked by the server, before its handler runs. */
  readonly input?: Input;
  /** Checked by the caller. */
  readonly output?: Output;
}

const NAME: Rule = {
  expects: "a string that is not empty",
  accepts: (name) => typeof name === "string" && name !== "",
};

/** Its calls wait in the queue of the same name. */
export class Procedure<Input extends Schema = Schema, Output extends Schema = Schema> {
  constructor(
    readonly name: string,
    readonly options: ProcedureOptions<Input, Output>,
  ) {
    check("a procedure's name", name, NAME);
    checkOptions(`procedure '${name}'`, options, { input: SCHEMA, output: SCHEMA });
  }
}

export function procedureOf(procedure: Procedure | string): Procedure {
  return procedure instanceof Procedure ? procedure : new Procedure(procedure, {});
}

export function defineProcedure<Input extends Schema = Schema, Output extends Schema = Schema>(
  name: string,
  options: ProcedureOptions<Input, Output> = {},
): Procedure<Input, Output> {
  return new Procedure(name, options);
}
