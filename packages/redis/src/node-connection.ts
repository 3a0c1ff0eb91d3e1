import type { Socket } from "node:net";
import { LinkError, ReplyError, replyCode } from "./replies.js";
import { ReplyParser } from "./reply-parser.js";
import { type Argument, encodeRequests, Request } from "./request.js";
import { openSocket } from "./socket.js";
import { whoAnswered } from "./unsupported.js";
import { addressOf, type Endpoint, type Login, type Target } from "./url.js";

const CONNECT_TIMEOUT_MS = 3000;
/** Its `then` is a cheaper `queueMicrotask`. */
const NOW = Promise.resolve();

const LOGIN_REFUSALS: Record<string, string> = {
  NOAUTH:
    "needs a login: put USER:PASSWORD@ or :PASSWORD@ before the host in the URL. " +
    "The embedded Redis's password is in ~/.warren, or WARREN_HOME, of the account that runs warren",
  WRONGPASS: "refused the login: the user name or password is wrong, or the user is disabled",
};

/** How to reach the nodes of one deployment. */
export interface Access {
  readonly target: Target;
  readonly login: Login;
  readonly db: number;
  /** Shown by CLIENT LIST. */
  readonly clientName: string;
}

/** A request whose reply is due, in a list from the oldest to the newest. */
interface Due {
  readonly request: Request;
  readonly resolve: (reply: unknown) => void;
  readonly reject: (error: Error) => void;
  next: Due | undefined;
}

/** One socket to one node. It never reconnects or resends: when it ends, its calls fail with a LinkError. */
export class NodeConnection {
  readonly address: string;
  /** Resolves once logged in. */
  readonly opened: Promise<void>;
  /** Why it ended. */
  failure: LinkError | undefined;
  onEnd: (() => void) | undefined;
  onPush: ((push: unknown[]) => void) | undefined;
  /** Watchdog ticks for which an answer has been due and the socket has not moved. */
  stalledTicks = 0;
  /** Watchdog ticks since anything was received. */
  silentTicks = 0;
  private readonly socket: Socket;
  private unsent: Request[] = [];
  private oldest: Due | undefined;
  private newest: Due | undefined;
  private isLingering = false;
  private bytesRead = 0;
  private bytesUnsent = 0;

  constructor(endpoint: Endpoint, access: Access) {
    this.address = addressOf(endpoint);
    const parser = new ReplyParser({
      onReply: (reply) => this.answer(reply),
      onPush: (push) => this.failure ?? this.onPush?.(push),
      onGibberish: (start) => this.drop(whoAnswered(start), true),
    });
    this.socket = openSocket(endpoint, access.target, parser)
      .on("error", (error) => this.end(this.explain(error)))
      .on("end", () => this.drop("closed the connection"))
      .on("timeout", () => this.drop("cannot be reached: connect ETIMEDOUT"))
      .setTimeout(CONNECT_TIMEOUT_MS)
      .once(access.target.tls ? "secureConnect" : "connect", () => this.socket.setTimeout(0));
    this.opened = this.logIn(access);
  }

  get isBusy(): boolean {
    return this.oldest !== undefined;
  }

  /** Strings come back as Buffers, and maps as flat lists. */
  call(name: string, args: readonly Argument[]): Promise<unknown> {
    return this.send(new Request(name, args));
  }

  send(request: Request): Promise<unknown> {
    if (this.failure) return Promise.reject(this.failure);
    // Requests sent together share one write, so Redis reads them at once and they share an fsync too.
    if (this.unsent.push(request) === 1) void NOW.then(this.flush);
    return new Promise((resolve, reject) => {
      const due: Due = { request, resolve, reject, next: undefined };
      if (this.newest) this.newest.next = due;
      else this.oldest = due;
      this.newest = due;
    });
  }

  /** The request that Redis answers next. */
  get awaited(): Request | undefined {
    return this.oldest?.request;
  }

  /** Settles that request. Redis answers a few with a push, which `onPush` must hand in. */
  answer(reply: unknown): void {
    const due = this.oldest;
    if (!due) {
      this.end(this.explain(reply instanceof Error ? reply : new Error("it answered what was not asked")));
      return;
    }
    this.oldest = due.next;
    if (!due.next) this.newest = undefined;
    if (reply instanceof ReplyError) due.reject(reply);
    else due.resolve(reply);
  }

  /** Counts ticks rather than time, so that a stall of our own event loop is not held against Redis. */
  tick(): void {
    const { bytesRead, writableLength } = this.socket;
    const received = bytesRead !== this.bytesRead;
    const moved = received || writableLength < this.bytesUnsent;
    this.bytesRead = bytesRead;
    this.bytesUnsent = writableLength;
    this.silentTicks = received ? 0 : this.silentTicks + 1;
    this.stalledTicks = moved || !this.isBusy ? 0 : this.stalledTicks + 1;
  }

  /** Ends the connection. `reason` completes "Redis at HOST:PORT ...". */
  drop(reason: string, refused = false): LinkError {
    return this.failure ?? this.end(new LinkError(`Redis at ${this.address} ${reason}`, { refused }));
  }

  /** Ends the connection for its users, but leaves the socket open until `hangUp`, so that Redis sees no change. */
  abandon(reason: string): void {
    this.isLingering = true;
    this.drop(reason);
  }

  hangUp(): void {
    this.socket.destroy();
  }

  private async logIn({ login: { username, password }, db, clientName }: Access): Promise<void> {
    const login = username || password ? ["AUTH", username || "default", password ?? ""] : [];
    try {
      await this.call("HELLO", [3, ...login, "SETNAME", clientName]);
      if (db !== 0) await this.call("SELECT", [db]);
    } catch (error) {
      throw this.end(this.explain(error as Error));
    }
  }

  private readonly flush = (): void => {
    const pieces = encodeRequests(this.unsent);
    this.unsent = [];
    if (this.failure) return;
    if (pieces.length > 1) this.socket.cork();
    for (const piece of pieces) this.socket.write(piece);
    this.socket.uncork();
  };

  private end(failure: LinkError): LinkError {
    if (this.failure) return this.failure;
    this.failure = failure;
    for (let due = this.oldest; due; due = due.next) due.reject(failure);
    this.oldest = this.newest = undefined;
    if (!this.isLingering) this.hangUp();
    this.onEnd?.();
    return failure;
  }

  private explain(cause: NodeJS.ErrnoException): LinkError {
    const code = replyCode(cause);
    if (code && cause.message.includes("unknown command")) {
      return new LinkError(`Redis at ${this.address} has no HELLO, and Warren needs 7.0 or newer`, { refused: true });
    }
    // Not the cause itself for a reply, which may quote the login.
    if (code) {
      const reason = LOGIN_REFUSALS[code] ?? `refused the connection: ${cause.message.split(", with args", 1)[0]}`;
      return new LinkError(`Redis at ${this.address} ${reason}`, { refused: code !== "LOADING" && code !== "BUSY" });
    }
    return new LinkError(`Redis at ${this.address} cannot be reached: ${cause.message || cause.code}`, { cause });
  }
}
