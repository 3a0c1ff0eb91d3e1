// Reads one file of Redis's append-only log: commands in RESP, with each script's writes between MULTI and EXEC.
import { type FileHandle, open } from "node:fs/promises";

export type ByteRange = readonly [start: number, end: number];

export interface LogScan {
  readonly size: number;
  /** Where the last whole command ends. What follows is the start of another, zeros, or both. */
  readonly commandsEnd: number;
  /** The transactions that have no EXEC, in order. Redis never answered them. */
  readonly unfinished: readonly ByteRange[];
}

/** Bytes that no interrupted write can have left. */
export class LogDamage extends Error {
  constructor(readonly offset: number) {
    super(`damaged at byte ${offset}`);
  }
}

const CHUNK_BYTES = 2 ** 20;
const [ARRAY, BULK, ANNOTATION, CR, LF, ZERO] = [0x2a, 0x24, 0x23, 0x0d, 0x0a, 0x30];
const MAX_DIGITS = 10;
const EXEC = Buffer.from("\r\n*1\r\n$4\r\nEXEC\r\n");
const LONGEST_NAME = "SELECT".length;

/**
 * Finds transactions that were left open. A Redis that loads such a log ignores the open part and appends behind it,
 * starting with SELECT, or with MULTI and then SELECT. That is how the end of the open part is told from later writes.
 */
class Transactions {
  readonly unfinished: ByteRange[] = [];
  private open: { start: number; commands: number; leadingSelect?: number; laterSelect?: number } | undefined;
  /** An open transaction that begins with SELECT: which run wrote that shows only in the command after the next MULTI. */
  private undecided: { start: number; select: number; nextMulti: number } | undefined;

  add(name: string, offset: number): void {
    if (this.undecided) {
      const { start, select, nextMulti } = this.undecided;
      this.unfinished.push([start, name === "SELECT" ? nextMulti : select]);
      this.undecided = undefined;
    }
    const { open } = this;
    if (name === "MULTI") {
      if (open?.leadingSelect !== undefined && open.laterSelect === undefined) {
        this.undecided = { start: open.start, select: open.leadingSelect, nextMulti: offset };
      } else {
        this.abandon(offset);
      }
      this.open = { start: offset, commands: 0 };
    } else if (name === "EXEC") {
      if (!open) throw new LogDamage(offset);
      this.open = undefined;
    } else if (open) {
      if (name === "SELECT") open[open.commands === 0 ? "leadingSelect" : "laterSelect"] ??= offset;
      open.commands++;
    }
  }

  end(offset: number): void {
    if (this.undecided) this.unfinished.push([this.undecided.start, this.undecided.nextMulti]);
    this.abandon(offset);
  }

  private abandon(offset: number): void {
    if (this.open) this.unfinished.push([this.open.start, this.open.laterSelect ?? offset]);
  }
}

/** Checks RESP a chunk at a time, and keeps no argument but a short command name. */
class CommandParser {
  commandsEnd = 0;
  private expecting: "marker" | "digits" | "lengthLf" | "bulk" | "bulkCr" | "bulkLf" | "annotation" = "marker";
  private argumentsLeft = 0;
  private number = 0;
  private digits = 0;
  private isName = false;
  private name = "";

  constructor(private readonly onCommand: (name: string, offset: number) => void) {}

  get isInsideArgument(): boolean {
    return this.expecting === "bulk";
  }

  feed(chunk: Buffer, chunkOffset: number): void {
    for (let at = 0; at < chunk.length; ) {
      if (this.expecting === "bulk") {
        const end = Math.min(at + this.number, chunk.length);
        if (this.isName) this.name += chunk.toString("latin1", at, end);
        this.number -= end - at;
        if (this.number === 0) this.expecting = "bulkCr";
        at = end;
      } else if (!this.accept(chunk[at] as number, chunkOffset + ++at)) {
        throw new LogDamage(chunkOffset + at - 1);
      }
    }
  }

  private accept(byte: number, nextOffset: number): boolean {
    switch (this.expecting) {
      case "marker":
        this.number = this.digits = 0;
        this.expecting = byte === ANNOTATION ? "annotation" : "digits";
        return this.argumentsLeft > 0 ? byte === BULK : byte === ARRAY || byte === ANNOTATION;
      case "digits":
        if (byte === CR) {
          this.expecting = "lengthLf";
          return this.digits > 0;
        }
        this.number = this.number * 10 + byte - ZERO;
        return byte >= ZERO && byte <= ZERO + 9 && ++this.digits <= MAX_DIGITS;
      case "lengthLf":
        return this.startValue() && byte === LF;
      case "bulkCr":
        this.expecting = "bulkLf";
        return byte === CR;
      case "bulkLf":
        this.expecting = "marker";
        this.isName = false;
        if (--this.argumentsLeft === 0) {
          this.onCommand(this.name.toUpperCase(), this.commandsEnd);
          this.commandsEnd = nextOffset;
        }
        return byte === LF;
      default:
        // Redis's only annotation is a time: #TS:1700000000
        if (byte !== LF) return /[TS:\d\r]/.test(String.fromCharCode(byte));
        this.expecting = "marker";
        this.commandsEnd = nextOffset;
        return true;
    }
  }

  private startValue(): boolean {
    if (this.argumentsLeft > 0) {
      this.isName &&= this.number <= LONGEST_NAME;
      this.expecting = "bulk";
      return true;
    }
    this.argumentsLeft = this.number;
    this.isName = true;
    this.name = "";
    this.expecting = "marker";
    return this.number > 0;
  }
}

async function read(file: FileHandle, buffer: Buffer, start: number, end: number): Promise<Buffer> {
  const { bytesRead } = await file.read(buffer, 0, end - start, start);
  return buffer.subarray(0, bytesRead);
}

/** After a power cut a file can be longer than what reached the disk, and the rest reads as zeros. */
async function sizeWithoutZeros(file: FileHandle, buffer: Buffer, size: number): Promise<number> {
  for (let end = size; end > 0; end -= CHUNK_BYTES) {
    const start = Math.max(end - CHUNK_BYTES, 0);
    const last = (await read(file, buffer, start, end)).findLastIndex((byte) => byte !== 0);
    if (last >= 0) return start + last + 1;
  }
  return 0;
}

/** Throws LogDamage for anything but whole commands followed by a write that was cut short. */
export async function scanLog(path: string): Promise<LogScan> {
  const file = await open(path);
  try {
    const buffer = Buffer.allocUnsafe(CHUNK_BYTES);
    const { size } = await file.stat();
    const written = await sizeWithoutZeros(file, buffer, size);
    const transactions = new Transactions();
    const parser = new CommandParser((name, offset) => transactions.add(name, offset));
    for (let start = 0; start < written; start += CHUNK_BYTES) {
      parser.feed(await read(file, buffer, start, Math.min(start + CHUNK_BYTES, written)), start);
    }
    // A damaged length that reaches past the end looks like a cut, but the file still ends as a whole one does.
    if (parser.isInsideArgument) {
      const ending = await read(file, buffer, Math.max(written - EXEC.length, 0), written);
      if (ending.equals(EXEC)) throw new LogDamage(parser.commandsEnd);
    }
    transactions.end(parser.commandsEnd);
    return { size, commandsEnd: parser.commandsEnd, unfinished: transactions.unfinished };
  } finally {
    await file.close();
  }
}
