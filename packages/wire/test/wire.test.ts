import { hasCode } from "@warrenmq/base";
import {
  decodeProperties,
  decodeTable,
  editProperties,
  encodeProperties,
  encodeTable,
  fromPlain,
  integerOf,
  MAX_TABLE_DEPTH,
  readProperty,
  scanProperties,
  tableFromPlain,
  tableToPlain,
  textOf,
} from "@warrenmq/wire";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { damaged, shortString, table } from "./arbitraries.js";

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 91, numRuns: 400 });
const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");

const strings = "contentType contentEncoding correlationId replyTo expiration messageId type userId appId clusterId";
const properties = fc.record(
  {
    ...Object.fromEntries(strings.split(" ").map((name) => [name, shortString])),
    headers: table,
    deliveryMode: fc.nat(255),
    priority: fc.nat(255),
    timestamp: fc.bigInt(0n, 2n ** 64n - 1n),
  },
  { requiredKeys: [], noNullPrototype: true },
);

function accepts(decode, bytes) {
  try {
    decode(bytes);
    return true;
  } catch (error) {
    if (hasCode(error, "malformed")) return false;
    throw error;
  }
}

describe("field tables", () => {
  test("every type and value survives a round trip", async () => {
    await check(table, (drawn) => void expect(decodeTable(encodeTable(drawn))).toEqual(drawn));
  });

  test.each([
    ["62 ff", "byte", -1],
    ["42 ff", "unsignedbyte", 255],
    ["73 fffe", "short", -2],
    ["75 fffe", "unsignedshort", 65534],
    ["69 ffffffff", "unsignedint", 2 ** 32 - 1],
    ["6c ffffffffffffffff", "long", -1n],
    ["4c ffffffffffffffff", "long", -1n],
    ["78 00000001 07", "binary", Buffer.of(7)],
  ])("%s is a %s, as in RabbitMQ", (field, type, value) => {
    const entry = hex(`01 6b ${field}`);
    expect(decodeTable(Buffer.concat([Buffer.of(0, 0, 0, entry.length), entry])).get("k")).toEqual({ type, value });
  });

  test("nesting past the limit is refused in both directions", () => {
    let deep = {};
    for (let depth = 1; depth < MAX_TABLE_DEPTH; depth++) deep = { k: deep };
    const atLimit = encodeTable(tableFromPlain(deep));
    expect(tableToPlain(decodeTable(atLimit))).toEqual(deep);
    expect(() => tableFromPlain({ k: deep })).toThrow(/nest deeper than 64/);

    const tooDeep = Buffer.concat([hex("00000000 01 6b 46"), atLimit]);
    tooDeep.writeUInt32BE(tooDeep.length - 4);
    expect(() => decodeTable(tooDeep)).toThrow(/nest deeper than 64/);
    expect(() => scanProperties(Buffer.concat([hex("2000"), tooDeep]))).toThrow(/nest deeper than 64/);
  });
});

describe("plain values", () => {
  test("come back as they went in", () => {
    const plain = {
      text: "é",
      count: -3,
      ratio: 0.5,
      huge: 2n ** 60n,
      on: true,
      none: null,
      at: new Date(5000),
      raw: Buffer.of(0xff),
      list: [1, { a: "b" }],
    };
    expect(tableToPlain(decodeTable(encodeTable(tableFromPlain({ ...plain, skipped: undefined }))))).toStrictEqual(
      plain,
    );
  });

  test("an entry named __proto__ stays data", () => {
    const plain = tableToPlain(new Map([["__proto__", fromPlain({ polluted: true })]]));
    expect(Object.keys(plain)).toEqual(["__proto__"]);
    expect(plain.polluted).toBeUndefined();
  });

  test.each([[() => 1], [new Map()], [2n ** 63n], [new Date(Number.NaN)]])("%s is refused by field name", (value) => {
    expect(() => tableFromPlain({ odd: value })).toThrow(/field 'odd' is .* cannot hold/);
  });

  test("textOf and integerOf do not convert between kinds", () => {
    expect([textOf(fromPlain("1")), textOf(fromPlain(1))]).toEqual(["1", undefined]);
    expect([1, 1.5, "1"].map((value) => integerOf(fromPlain(value)))).toEqual([1, undefined, undefined]);
  });
});

describe("properties", () => {
  test("are laid out as in a content header", () => {
    expect(encodeProperties({ appId: "b", deliveryMode: 2, contentType: "a" })).toEqual(hex("9008 0161 02 0162"));
  });

  test("decoding, scanning and reading one all give back what was encoded", async () => {
    await check(properties, (drawn) => {
      const encoded = encodeProperties(drawn);
      const { priority, expiration, headers, userId } = drawn;
      expect(decodeProperties(encoded)).toEqual(drawn);
      expect(readProperty(encoded, "userId")).toBe(userId);
      expect(scanProperties(encoded)).toEqual({
        priority,
        expiration,
        cc: headers?.get("CC"),
        bcc: headers?.get("BCC"),
        delay: headers?.get("x-delay"),
      });
    });
  });

  test("the scan refuses exactly the damage that decoding refuses", async () => {
    await check(
      damaged(properties.map(encodeProperties)),
      (bytes) => accepts(scanProperties, bytes) === accepts(decodeProperties, bytes),
    );
  });

  test("an edit does what decoding, changing and encoding would", async () => {
    await check(properties, table, shortString, (drawn, setHeaders, replyTo) => {
      const headers = new Map([...[...(drawn.headers ?? [])].filter(([name]) => name !== "BCC"), ...setHeaders]);
      const edits = { set: { replyTo }, remove: ["expiration"], setHeaders, removeHeaders: ["BCC"] };
      expect(decodeProperties(editProperties(encodeProperties(drawn), edits))).toEqual({
        ...drawn,
        replyTo,
        expiration: undefined,
        headers: drawn.headers || setHeaders.size > 0 ? headers : undefined,
      });
    });
  });

  test("an edit keeps bytes that are not UTF-8", () => {
    const edited = editProperties(hex("2400 00000006 0161 56 01ff 56 02fffe"), { removeHeaders: ["a"] });
    expect(edited).toEqual(hex("2400 00000003 01ff 56 02fffe"));
  });

  test.each([
    [{ messageId: "é".repeat(128) }, "messageId is 256 bytes long; the limit is 255"],
    [{ priority: 256 }, "priority must be an integer from 0 to 255"],
    [{ correlationId: 7 }, "correlationId must be a string"],
  ])("a value that does not fit is refused by name (%#)", (given, message) => {
    expect(() => encodeProperties(given)).toThrow(message);
  });
});
