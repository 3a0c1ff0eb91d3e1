import { WarrenError } from "@warrenmq/base";
import type { Field, FieldTable } from "@warrenmq/wire";
import { fieldIdentity } from "./field-identity.js";

/** A value as an error message shows it. */
export function showField(field: Field): string {
  return typeof field.value === "object" && !Buffer.isBuffer(field.value) ? field.type : String(field.value);
}

function inequivalent(resource: string, name: string, received: string, current: string): WarrenError {
  const detail = `received ${received} but current is ${current}`;
  return new WarrenError("precondition_failed", `inequivalent arg '${name}' for ${resource}: ${detail}`);
}

export function assertSameValue<T extends string | boolean>(
  resource: string,
  name: string,
  current: T,
  wanted: T,
): void {
  if (current !== wanted) throw inequivalent(resource, name, `'${wanted}'`, `'${current}'`);
}

export function assertSameArgument(resource: string, name: string, current: FieldTable, wanted: FieldTable): void {
  const [before, after] = [current.get(name), wanted.get(name)];
  if ((before && fieldIdentity(before)) === (after && fieldIdentity(after))) return;
  if (before && after) throw inequivalent(resource, name, `'${showField(after)}'`, `'${showField(before)}'`);
  const describe = (field: Field | undefined): string =>
    field ? `the value '${showField(field)}' of type '${field.type}'` : "none";
  throw inequivalent(resource, name, describe(after), describe(before));
}
