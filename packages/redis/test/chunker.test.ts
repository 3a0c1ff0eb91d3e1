import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Chunker } from "../dist/chunker.js";

const LARGE = 32 * 1024 + 1;
// Values are filled with what looks like the protocol's own lines.
const value = fc
  .oneof(fc.nat(40), fc.constantFrom(LARGE - 1, LARGE, 65_534, 65_536, 200_000))
  .map((size) => ({ line: `$${size}\r\n`, bytes: Buffer.alloc(size, `$${size}\r\n*9\r\n`) }));
const line = fc.constantFrom("*3\r\n", ">3\r\n", "_\r\n", ":99999\r\n", "$-1\r\n", "+OK\r\n", "-ERR $99999\r\n");
const replies = fc.array(fc.oneof(value, fc.record({ line, bytes: fc.constant(undefined) })), { maxLength: 12 });
const readSizes = fc.array(fc.oneof(fc.integer({ min: 1, max: 9 }), fc.integer({ min: 1, max: 300_000 })));

function chunksOf(input, sizes) {
  const chunks = [];
  const { buffer, callback } = new Chunker((chunk) => chunks.push(chunk));
  for (let offset = 0, turn = 0; offset < input.length; turn++) {
    const target = buffer();
    const count = input.copy(target, 0, offset, offset + (sizes[turn] ?? input.length));
    callback(count, target);
    offset += count;
  }
  return chunks;
}

test("however replies are read, all their bytes are passed on, and each large value as one chunk", async () => {
  const property = fc.property(replies, readSizes, (items, sizes) => {
    const ended = (bytes) => Buffer.concat([bytes, Buffer.from("\r\n")]);
    const input = Buffer.concat(
      items.flatMap(({ line, bytes }) => [Buffer.from(line), ...(bytes ? [ended(bytes)] : [])]),
    );
    const chunks = chunksOf(input, sizes);
    expect(Buffer.concat(chunks).equals(input)).toBe(true);
    for (const { bytes } of items.filter((item) => item.bytes?.length >= LARGE)) {
      expect(chunks.some((chunk) => chunk.equals(ended(bytes)))).toBe(true);
    }
  });
  await fc.assert(property, { seed: 5, numRuns: 300 });
});
