import { Readable } from "node:stream";
import { takeTurns } from "@warrenmq/base";
import type { FastifyReply } from "fastify";

const CHUNK_LENGTH = 64 * 1024;
/** A longer list is written item by item. */
const SHORT_LIST = 8;

function isBulky(value: unknown): boolean {
  if (typeof value === "string") return value.length > CHUNK_LENGTH;
  return Array.isArray(value) && (value.length > SHORT_LIST || value.some(holdsBulk));
}

function holdsBulk(value: unknown): boolean {
  return typeof value === "object" && value !== null && Object.values(value).some(isBulky);
}

/** The value's JSON, in pieces that are each quick to make. */
function* piecesOf(value: unknown): Generator<string> {
  if (typeof value === "string" && isBulky(value)) {
    yield '"';
    // A surrogate pair that is cut in two is escaped half by half, and so still reads back whole.
    for (let at = 0; at < value.length; at += CHUNK_LENGTH) {
      yield JSON.stringify(value.slice(at, at + CHUNK_LENGTH)).slice(1, -1);
    }
    yield '"';
  } else if (Array.isArray(value) && isBulky(value)) {
    for (const [index, item] of value.entries()) {
      yield index === 0 ? "[" : ",";
      yield* piecesOf(item);
    }
    yield "]";
  } else if (!Array.isArray(value) && holdsBulk(value)) {
    const fields = Object.entries(value as object).filter(([, field]) => field !== undefined);
    for (const [index, [name, field]] of fields.entries()) {
      yield `${index === 0 ? "{" : ","}${JSON.stringify(name)}:`;
      yield* piecesOf(field);
    }
    yield "}";
  } else {
    yield JSON.stringify(value) ?? "null";
  }
}

function nextChunk(pieces: Iterator<string>): string {
  let chunk = "";
  while (chunk.length < CHUNK_LENGTH) {
    const { done, value } = pieces.next();
    if (done) break;
    chunk += value;
  }
  return chunk;
}

async function* chunksFrom(first: string, pieces: Iterator<string>): AsyncGenerator<string> {
  for (let chunk = first; chunk; chunk = nextChunk(pieces)) {
    yield chunk;
    await takeTurns();
  }
}

/** A large reply is written in turns, and only as fast as the client reads it. */
export function sendJson(reply: FastifyReply, value: unknown): FastifyReply {
  if (value === undefined) return reply.send();
  const pieces = piecesOf(value);
  const first = nextChunk(pieces);
  const body = first.length < CHUNK_LENGTH ? first : Readable.from(chunksFrom(first, pieces), { objectMode: false });
  return reply.type("application/json; charset=utf-8").send(body);
}
