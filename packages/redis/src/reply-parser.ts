import { borrowMemory } from "@warrenmq/base";
import { ReplyError } from "./replies.js";

/** Every socket of this thread reads into it, and each read is parsed at once. */
const scratch = Buffer.allocUnsafeSlow(64 * 1024);

const MAX_LINE_BYTES = 1024 * 1024;
const MAX_LENGTH = 2 ** 31;
const LINE_FEED = 0x0a;
const LINE_END_BYTES = 2;
/** "txt:", which starts a verbatim string. */
const FORMAT_BYTES = 4;
const TYPES = "$=*~%>:+,(#_-";

export interface ReplyHandler {
  /** A refusal is a ReplyError. */
  onReply(reply: unknown): void;
  onPush(push: unknown[]): void;
  /** These bytes are not Redis's protocol. Nothing after them is read. */
  onGibberish(start: Buffer): void;
}

interface OpenList {
  readonly items: unknown[];
  readonly length: number;
  readonly isPush: boolean;
}

/**
 * Reads RESP3, as a socket's `onread`. Strings become Buffers, and maps flat lists. Each string is copied once, into
 * its final memory, and a large one is read straight there: ioredis needs fresh memory for each read and again for
 * each string that spans two, and that garbage sets off a full collection every few megabytes.
 */
export class ReplyParser {
  private readonly lists: OpenList[] = [];
  /** The start of a line that the last read ended in. */
  private line: Buffer | undefined;
  private string: Buffer | undefined;
  /** How much of `string` and its line end has come. */
  private filled = 0;
  private isVerbatim = false;
  private hasFailed = false;

  constructor(private readonly handler: ReplyHandler) {}

  /** Where the socket is to put its next read. */
  readonly buffer = (): Buffer =>
    this.string && this.string.length - this.filled >= scratch.length ? this.string.subarray(this.filled) : scratch;

  readonly callback = (count: number, bytes: Uint8Array): true => {
    if (bytes !== scratch) this.filled += count;
    else for (let at = 0; at < count && !this.hasFailed; ) at = this.read(at, count);
    return true;
  };

  /** Takes one line or string, or as much as there is of it. Gives where it stopped. */
  private read(start: number, end: number): number {
    if (this.string) return this.fill(this.string, start, end);
    let at = start;
    while (at < end && scratch[at] !== LINE_FEED) at++;
    if (at < end && !this.line) {
      this.parseLine(scratch, start, at - 1);
      return at + 1;
    }
    const line = Buffer.concat([this.line ?? Buffer.of(), scratch.subarray(start, at)]);
    this.line = at < end ? undefined : line;
    if (at < end) this.parseLine(line, 0, line.length - 1);
    else if (line.length > MAX_LINE_BYTES || !TYPES.includes(line.toString("latin1", 0, 1))) this.fail(line);
    return at + 1;
  }

  private fill(string: Buffer, start: number, end: number): number {
    const count = Math.min(string.length + LINE_END_BYTES - this.filled, end - start);
    if (this.filled < string.length) scratch.copy(string, this.filled, start, start + count);
    this.filled += count;
    if (this.filled === string.length + LINE_END_BYTES) {
      this.string = undefined;
      this.add(this.isVerbatim ? string.subarray(FORMAT_BYTES) : string);
    }
    return start + count;
  }

  private parseLine(bytes: Buffer, start: number, end: number): void {
    const type = String.fromCharCode(bytes[start] as number);
    if (type === "+" || type === "," || type === "(") this.add(Buffer.from(bytes.subarray(start + 1, end)));
    else if (type === "-") this.add(new ReplyError(bytes.toString("utf8", start + 1, end)));
    else if (type === "#") this.add(Number(bytes.toString("latin1", start + 1, end) === "t"));
    else if (type === "_") this.add(null);
    else {
      const number = parseInteger(bytes, start + 1, end);
      if (Number.isNaN(number) || !TYPES.includes(type)) this.fail(bytes.subarray(start, end));
      else if (type === ":") this.add(number);
      else this.open(type, number);
    }
  }

  private open(type: string, length: number): void {
    if (length < 0) {
      this.add(null);
    } else if (length > MAX_LENGTH) {
      this.fail(Buffer.from(type));
    } else if (type === "$" || type === "=") {
      this.string = borrowMemory(length);
      this.filled = 0;
      this.isVerbatim = type === "=";
    } else if (length === 0) {
      this.add([]);
    } else {
      this.lists.push({ items: [], length: type === "%" ? length * 2 : length, isPush: type === ">" });
    }
  }

  private add(value: unknown): void {
    const list = this.lists.at(-1);
    if (!list) {
      this.handler.onReply(value);
    } else if (list.items.push(value) === list.length) {
      this.lists.pop();
      if (list.isPush) this.handler.onPush(list.items);
      else this.add(list.items);
    }
  }

  private fail(start: Buffer): void {
    this.hasFailed = true;
    this.handler.onGibberish(start);
  }
}

/** NaN if it is none. */
function parseInteger(bytes: Buffer, start: number, end: number): number {
  if (bytes[start] === 0x2d) return -parseInteger(bytes, start + 1, end);
  let number = 0;
  for (let at = start; at < end; at++) {
    const digit = (bytes[at] as number) - 0x30;
    number = digit >= 0 && digit <= 9 ? number * 10 + digit : Number.NaN;
  }
  return number;
}
