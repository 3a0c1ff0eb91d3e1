export type Fields = Readonly<Record<string, string | undefined>>;

/** The `name:value` lines of INFO and CLUSTER INFO. */
export function parseInfo(reply: unknown): Fields {
  const fields: Record<string, string> = {};
  for (const line of String(reply).split("\r\n")) {
    const colon = line.indexOf(":");
    if (colon > 0) fields[line.slice(0, colon)] = line.slice(colon + 1);
  }
  return fields;
}

/** A flat list of names and values, as CONFIG GET, HELLO and SENTINEL give. */
export function parsePairs(reply: unknown): Fields {
  const list = reply as unknown[];
  const fields: Record<string, string> = {};
  for (let at = 0; at < list.length; at += 2) fields[String(list[at])] = String(list[at + 1]);
  return fields;
}

/** An error that Redis sent. */
export class ReplyError extends Error {
  override readonly name = "ReplyError";
}

const REPLY_CODE = /^(?:EXECABORT Transaction discarded because of: )?(\S*)/;

/** The first word of an error that Redis sent, such as MOVED, or of its reason to refuse EXEC. Else undefined. */
export function replyCode(error: unknown): string | undefined {
  return error instanceof ReplyError ? REPLY_CODE.exec(error.message)?.[1] : undefined;
}

/** A node cannot be reached, or cannot serve as a primary. It may later, or another may take its place. */
export class LinkError extends Error {
  override readonly name = "LinkError";
  /** Redis answered and turned us away, so that waiting alone is unlikely to help. */
  readonly refused: boolean;

  constructor(message: string, options: { cause?: unknown; refused?: boolean } = {}) {
    super(message, options);
    this.refused = options.refused ?? false;
  }
}

const PASSING_REFUSALS = new Set([
  "MOVED",
  "ASK",
  "TRYAGAIN",
  "CLUSTERDOWN",
  "LOADING",
  "READONLY",
  "MASTERDOWN",
  "BUSY",
  "NOREPLICAS",
  "MISCONF",
]);

/** Whether the same call may succeed later, on this node or another. */
export function isPassing(error: unknown): error is Error {
  return error instanceof LinkError || PASSING_REFUSALS.has(replyCode(error) ?? "");
}

/** For `catch` on a command that Redis may forbid: gives what it answered. Any passing failure is thrown on. */
export function refusalOf(error: unknown): string {
  if (isPassing(error)) throw error;
  return (error as Error).message.split(", with args", 1)[0] as string;
}
