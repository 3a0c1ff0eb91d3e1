import { Writable } from "node:stream";
import { hasCode } from "@warrenmq/base";
import { EncodedMessage, StoredMessage } from "@warrenmq/core";
import { AmqpError, decodeMethod, encodeMethod, FrameParser, FrameWriter, METHODS, Writer } from "@warrenmq/wire";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { bytes, damaged, shortString, table } from "../../wire/test/arbitraries.js";
import { Confirms } from "../dist/channel/confirms.js";
import { frame } from "./raw-client.js";

const check = (...parts) => fc.assert(fc.property(...parts), { seed: 91, numRuns: 400 });

const values = {
  bit: fc.boolean(),
  octet: fc.nat(255),
  short: fc.nat(65535),
  long: fc.nat(),
  longlong: fc.maxSafeNat(),
  shortstr: shortString,
  longstr: bytes(30),
  table,
};
const method = fc.oneof(
  ...Object.entries(METHODS).map(([name, [, , signature]]) => {
    const fields = Object.entries(signature).filter(([field]) => !field.startsWith("reserved"));
    return fc.record({
      name: fc.constant(name),
      ...Object.fromEntries(fields.map(([field, type]) => [field, values[type]])),
    });
  }),
);
const frames = fc.array(fc.tuple(fc.nat(255), fc.nat(65535), bytes(60)), { minLength: 1 });
const stream = (list) => Buffer.concat(list.map((each) => frame(...each)));

function encode(drawn) {
  const writer = new Writer(8);
  encodeMethod(writer, drawn);
  return writer.finish();
}

/** The frames found, followed by the error if there was one. */
function parse(input, chunkSizes = [input.length], frameMax = 4096) {
  const found = [];
  const onFrame = (type, channel, source, start, end) => found.push([type, channel, source.subarray(start, end)]);
  const parser = new FrameParser({ onFrame }, frameMax);
  try {
    for (let offset = 0, turn = 0; offset < input.length; turn++) {
      const end = offset + chunkSizes[turn % chunkSizes.length];
      const chunk = Buffer.from(input.subarray(offset, end));
      if (parser.push(chunk)) chunk.fill(0);
      offset = end;
    }
  } catch (error) {
    if (!(error instanceof AmqpError)) throw error;
    found.push(error.message);
  }
  return found;
}

function written(frameMax, write) {
  const chunks = [];
  const socket = new Writable({ write: (chunk, _encoding, done) => done(void chunks.push(chunk)) });
  const writer = new FrameWriter(socket);
  writer.frameMax = frameMax;
  write(writer);
  writer.flush();
  return Buffer.concat(chunks);
}

describe("the frame parser", () => {
  const chunkSizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

  test("finds the same frames however the stream is cut", async () => {
    await check(frames, chunkSizes, (list, sizes) => void expect(parse(stream(list), sizes)).toEqual(list));
  });

  test("refers to no chunk that it says it has copied", async () => {
    const sized = fc.constantFrom(3, 40_000, 100_000).map((size) => [3, 1, Buffer.alloc(size, "abcdefg")]);
    const reads = fc.array(fc.integer({ min: 5000, max: 70_000 }), { minLength: 1 });
    await check(fc.array(sized, { maxLength: 6 }), reads, (list, sizes) =>
      stream(parse(stream(list), sizes, 131_072)).equals(stream(list)),
    );
  });

  test("treats a damaged stream the same whole and a byte at a time", async () => {
    await check(damaged(frames.map(stream)), (input) => void expect(parse(input, [1])).toEqual(parse(input)));
  });

  test("refuses an oversized frame on its prefix alone", () => {
    expect(parse(Buffer.from("010001ffffffff", "hex"))).toEqual([expect.stringContaining("frame too large")]);
  });
});

describe("the method codec", () => {
  test("every method survives a round trip", async () => {
    await check(method, (drawn) => {
      const encoded = encode(drawn);
      expect(decodeMethod(encoded, 0, encoded.length)).toEqual(drawn);
    });
  });

  test("damage gives a method or a protocol error, nothing else", async () => {
    await check(damaged(method.map(encode)), (input) => {
      try {
        return decodeMethod(input, 0, input.length).name in METHODS;
      } catch (error) {
        return error instanceof AmqpError || hasCode(error, "malformed");
      }
    });
  });

  test("a long reply text is cut between characters", () => {
    const { replyText } = new AmqpError("NOT_FOUND", `a${"é".repeat(200)}`).closeArguments();
    expect(replyText).toBe(`NOT_FOUND - a${"é".repeat(119)}...`);
  });
});

test("a delivery is split into frames that fit, and matches the general encoder", async () => {
  const sizes = fc.oneof(fc.nat(100_000), fc.constantFrom(0, 4088, 4089));
  await check(
    fc.constantFrom(4096, 20_000),
    sizes,
    fc.maxSafeNat(),
    shortString,
    (frameMax, size, deliveryTag, name) => {
      const message = {
        exchange: name,
        routingKey: "k",
        properties: Buffer.alloc(2),
        body: Buffer.alloc(size, "abcdefg"),
      };
      const general = { name: "basic.deliver", consumerTag: "c", deliveryTag, redelivered: true, ...message };
      const { envelope, externalBody } = new EncodedMessage(message);
      const stored = Object.assign(new StoredMessage(envelope), { externalBody });
      const output = written(frameMax, (writer) => writer.deliver(300, Buffer.from("c"), deliveryTag, true, stored));
      const bodies = parse(output, undefined, frameMax - 8).slice(2);
      expect(Buffer.concat(bodies.map(([, , payload]) => payload)).equals(message.body)).toBe(true);
      expect(output.equals(written(frameMax, (writer) => writer.method(300, general, message)))).toBe(true);
    },
  );
});

describe("confirms", () => {
  test("a run of acks becomes one frame", () => {
    const sent = [];
    const confirms = new Confirms((frame) => sent.push(frame));
    for (let count = 0; count < 3; count++) confirms.ack(confirms.next());
    confirms.flush();
    expect(sent).toEqual([{ name: "basic.ack", deliveryTag: 3, multiple: true }]);
  });

  test("in any order, the client learns each outcome once and never early", async () => {
    const order = fc.shuffledSubarray([1, 2, 3, 4, 5, 6, 7, 8], { minLength: 8 });
    const choices = fc.array(fc.boolean(), { minLength: 8, maxLength: 8 });
    await check(order, choices, choices, (sequences, stored, flushes) => {
      const truth = new Map();
      const heard = new Map();
      const confirms = new Confirms(({ name, deliveryTag, multiple }) => {
        expect(heard.has(deliveryTag)).toBe(false);
        for (let tag = multiple ? 1 : deliveryTag; tag <= deliveryTag; tag++) {
          if (!heard.has(tag)) heard.set(tag, name);
          expect(heard.get(tag)).toBe(truth.get(tag));
        }
      });
      for (const _ of sequences) confirms.next();
      for (const [index, sequence] of sequences.entries()) {
        truth.set(sequence, stored[index] ? "basic.ack" : "basic.nack");
        confirms[stored[index] ? "ack" : "nack"](sequence);
        if (flushes[index]) confirms.flush();
      }
      confirms.flush();
      expect([heard.size, confirms.unconfirmed]).toEqual([8, 0]);
    });
  });
});
