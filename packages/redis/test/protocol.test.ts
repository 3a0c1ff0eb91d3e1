import * as fc from "fast-check";
import { expect, test } from "vitest";
import { ReplyError } from "../dist/replies.js";
import { ReplyParser } from "../dist/reply-parser.js";
import { encodeRequests, Request } from "../dist/request.js";

const bytesOf = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part)));
const sized = (type, bytes) => bytesOf(`${type}${bytes.length}\r\n`, bytes, "\r\n");
/** Vitest compares Buffers byte by byte, slowly. */
const comparable = (value) => {
  if (Array.isArray(value)) return value.map(comparable);
  return Buffer.isBuffer(value) ? { bytes: value.toString("latin1") } : value;
};

// Filled with what looks like the protocol's own lines.
const buffer = fc
  .oneof(fc.nat(40), fc.constantFrom(2047, 2048, 32_768, 32_769, 65_534, 65_536, 200_000))
  .map((size) => Buffer.alloc(size, `$${size}\r\n*9\r\n`));
const list = (head, items) => ({
  wire: bytesOf(`${head}\r\n`, ...items.map(({ wire }) => wire)),
  value: items.map(({ value }) => value),
});
const { reply } = fc.letrec((tie) => ({
  reply: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(
      { wire: "_\r\n", value: null },
      { wire: "$-1\r\n", value: null },
      { wire: "#t\r\n", value: 1 },
      { wire: "+OK\r\n", value: Buffer.from("OK") },
      { wire: ",1.5\r\n", value: Buffer.from("1.5") },
      { wire: "-ERR é $9\r\n", value: new ReplyError("ERR é $9") },
    ),
    fc.maxSafeInteger().map((value) => ({ wire: `:${value}\r\n`, value })),
    buffer.map((value) => ({ wire: sized("$", value), value })),
    buffer.map((value) => ({ wire: sized("=", bytesOf("txt:", value)), value })),
    fc.array(tie("reply"), { maxLength: 3 }).map((items) => list(`*${items.length}`, items)),
    fc.tuple(tie("reply"), tie("reply")).map((pair) => list("%1", pair)),
  ),
}));
const push = reply.map((item) => list(">1", [item])).map(({ wire, value }) => ({ wire, value: ["push", value] }));
const readSizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 300_000 })), {
  size: "medium",
});

function parse(input, sizes) {
  const values = [];
  const { buffer, callback } = new ReplyParser({
    onReply: (value) => values.push(value),
    onPush: (value) => values.push(["push", value]),
    onGibberish: () => values.push("gibberish"),
  });
  for (let offset = 0, turn = 0; offset < input.length; turn++) {
    const target = buffer();
    const count = input.copy(target, 0, offset, offset + (sizes[turn] ?? input.length));
    callback(count, target);
    offset += count;
  }
  return values;
}

test("replies and pushes come out whole, however they are read", async () => {
  const property = fc.property(fc.array(fc.oneof(reply, push), { maxLength: 6 }), readSizes, (items, sizes) => {
    const { wire, value } = list(`*${items.length}`, items);
    expect(comparable(parse(wire.subarray(wire.indexOf("\n") + 1), sizes))).toEqual(comparable(value));
  });
  await fc.assert(property, { seed: 5, numRuns: 300 });
});

test("nothing is read after what is not the protocol", () => {
  expect(parse(Buffer.from(":1\r\n:1x\r\n:2\r\n"), [])).toEqual([1, "gibberish"]);
});

test("requests are written as lists of strings, in their order", async () => {
  const args = fc.array(fc.oneof(fc.string({ unit: "binary" }), fc.integer(), fc.double(), buffer), { maxLength: 6 });
  const property = fc.property(fc.array(args, { minLength: 1, maxLength: 3 }), (lists) => {
    const expected = lists.flatMap((values) => [
      `*${values.length + 1}\r\n`,
      ...["FCALL", ...values].map((value) => sized("$", Buffer.isBuffer(value) ? value : Buffer.from(String(value)))),
    ]);
    const pieces = encodeRequests(lists.map((values) => new Request("FCALL", values)));
    expect(Buffer.concat(pieces).equals(bytesOf(...expected))).toBe(true);
  });
  await fc.assert(property, { seed: 5, numRuns: 200 });
});
