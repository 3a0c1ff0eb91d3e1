import type { Field, FieldTable } from "@warrenmq/wire";

/**
 * A string that two values share exactly when RabbitMQ holds them equal: integer widths do not count, nor does text
 * against the same bytes, nor the order of a table; 1 differs from 1.0, "1" and true.
 */
export function fieldIdentity(field: Field): string {
  switch (field.type) {
    case "void":
      return "v";
    case "bool":
      return `b${field.value}`;
    case "float":
    case "double":
      return `f${field.value}`;
    case "timestamp":
      return `t${field.value}`;
    case "decimal":
      return `d${field.value.digits}/${field.value.scale}`;
    case "longstr":
    case "binary":
      return `s${field.value.length}:${field.value.toString("latin1")}`;
    case "array":
      return `[${field.value.map(fieldIdentity).join()}]`;
    case "table":
      return tableIdentity(field.value);
    default:
      return `i${field.value}`;
  }
}

export function tableIdentity(table: FieldTable): string {
  const entries = Array.from(table, ([name, field]) => `${name.length}:${name}=${fieldIdentity(field)}`);
  return `{${entries.sort().join()}}`;
}
