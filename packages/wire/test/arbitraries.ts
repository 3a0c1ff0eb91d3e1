import * as fc from "fast-check";

export const bytes = (maxLength) => fc.uint8Array({ maxLength }).map((array) => Buffer.from(array));
export const shortString = fc.string({ unit: "binary", maxLength: 20 });

const typed = (type, value) => value.map((drawn) => ({ type, value: drawn }));
const integer = (min, max) => fc.integer({ min, max });

export const { table } = fc.letrec((tie) => ({
  field: fc.oneof(
    { maxDepth: 3 },
    typed("void", fc.constant(null)),
    typed("bool", fc.boolean()),
    typed("byte", integer(-128, 127)),
    typed("unsignedbyte", integer(0, 255)),
    typed("short", integer(-32768, 32767)),
    typed("unsignedshort", integer(0, 65535)),
    typed("signedint", fc.integer()),
    typed("unsignedint", integer(0, 2 ** 32 - 1)),
    typed("long", fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
    typed("timestamp", fc.bigInt(0n, 2n ** 64n - 1n)),
    typed("float", fc.float()),
    typed("double", fc.double()),
    typed("decimal", fc.record({ scale: integer(0, 255), digits: fc.integer() }, { noNullPrototype: true })),
    typed("longstr", bytes(40)),
    typed("binary", bytes(40)),
    typed("array", fc.array(tie("field"), { maxLength: 4 })),
    typed("table", tie("table")),
  ),
  table: fc
    .array(fc.tuple(fc.oneof(shortString, fc.constantFrom("CC", "BCC", "x-delay", "__proto__")), tie("field")), {
      maxLength: 5,
    })
    .map((entries) => new Map(entries)),
}));

/** Valid encodings with a few bytes overwritten, and perhaps cut short. */
export const damaged = (encodings) =>
  fc
    .tuple(encodings, fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 }), fc.option(fc.nat(), { freq: 2 }))
    .map(([encoded, edits, cut]) => {
      const copy = Buffer.from(encoded);
      for (const [at, value] of edits) copy[at % copy.length] = value;
      return cut === null ? copy : copy.subarray(0, cut % copy.length);
    });
