export type Argument = string | number | Buffer;

/** From this size, a value is cheaper to write where it lies than to copy. */
const UNCOPIED_BYTES = 2048;

export class Request {
  constructor(
    readonly name: string,
    readonly args: readonly Argument[],
  ) {}
}

/** The bytes of `requests`, in few pieces: each large value is one, and so is all that lies between two. */
export function encodeRequests(requests: readonly Request[]): Buffer[] {
  const parts: (string | Buffer)[] = [];
  let text = "";
  for (const { name, args } of requests) {
    text += `*${args.length + 1}\r\n$${name.length}\r\n${name}\r\n`;
    for (const value of args) {
      if (typeof value === "object") {
        parts.push(`${text}$${value.length}\r\n`, value);
        text = "\r\n";
      } else {
        const string = String(value);
        text += `$${Buffer.byteLength(string)}\r\n${string}\r\n`;
      }
    }
  }
  parts.push(text);
  return join(parts);
}

function join(parts: readonly (string | Buffer)[]): Buffer[] {
  let length = 0;
  for (const part of parts) length += isLarge(part) ? 0 : Buffer.byteLength(part);
  const bytes = Buffer.allocUnsafe(length);
  const pieces: Buffer[] = [];
  let start = 0;
  let end = 0;
  for (const part of parts) {
    if (typeof part === "string") {
      end += bytes.write(part, end);
    } else if (isLarge(part)) {
      pieces.push(bytes.subarray(start, end), part);
      start = end;
    } else {
      bytes.set(part, end);
      end += part.length;
    }
  }
  pieces.push(start === 0 ? bytes : bytes.subarray(start));
  return pieces;
}

function isLarge(part: string | Buffer): boolean {
  return typeof part !== "string" && part.length >= UNCOPIED_BYTES;
}
