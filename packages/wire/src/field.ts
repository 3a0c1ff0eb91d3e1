/** One AMQP field value with its wire type, named as RabbitMQ names it, so that it re-encodes to the same bytes. */
export type Field =
  | { readonly type: "void"; readonly value: null }
  | { readonly type: "bool"; readonly value: boolean }
  | {
      readonly type: "byte" | "unsignedbyte" | "short" | "unsignedshort" | "signedint" | "unsignedint";
      readonly value: number;
    }
  | { readonly type: "float" | "double"; readonly value: number }
  | { readonly type: "long" | "timestamp"; readonly value: bigint }
  | { readonly type: "decimal"; readonly value: { readonly scale: number; readonly digits: number } }
  | { readonly type: "longstr" | "binary"; readonly value: Buffer }
  | { readonly type: "array"; readonly value: readonly Field[] }
  | { readonly type: "table"; readonly value: FieldTable };

export type FieldTable = ReadonlyMap<string, Field>;
