import type { Socket } from "node:net";
import { Command, Redis } from "ioredis";
import { LinkError, replyCode } from "./replies.js";
import type { Argument } from "./request.js";
import { openSocket, optionsFor } from "./socket.js";
import { addressOf, type Endpoint, type Login, type Target } from "./url.js";

const CONNECT_TIMEOUT_MS = 3000;

/** How to reach the nodes of one deployment. */
export interface Access {
  readonly target: Target;
  readonly login: Login;
  readonly db: number;
  /** Shown by CLIENT LIST. */
  readonly clientName: string;
}

/** One socket to one node. It never reconnects, queues or resends: when it ends, its calls fail with a LinkError. */
export class NodeConnection {
  readonly address: string;
  readonly client: Redis;
  /** Resolves once logged in. */
  readonly opened: Promise<void>;
  /** Why it ended. */
  failure: LinkError | undefined;
  onEnd: (() => void) | undefined;
  /** Watchdog ticks for which an answer has been due and the socket has not moved. */
  stalledTicks = 0;
  /** Watchdog ticks since anything was received. */
  silentTicks = 0;
  private readonly socket: Socket;
  private isOpen = false;
  private isLingering = false;
  private bytesRead = 0;
  private bytesUnsent = 0;
  private failOpening: (failure: LinkError) => void = () => {};

  constructor(endpoint: Endpoint, { target, login, db, clientName }: Access) {
    this.address = addressOf(endpoint);
    this.socket = openSocket(endpoint, target);
    this.socket.on("error", (error) => this.end(this.explain(error)));
    this.client = new Redis({
      ...optionsFor(this.socket),
      ...endpoint,
      ...login,
      db,
      connectionName: clientName,
      protocol: 3,
      replyMapping: "legacy",
      lazyConnect: true,
      connectTimeout: CONNECT_TIMEOUT_MS,
      keepAlive: 30_000,
      retryStrategy: null,
      enableOfflineQueue: false,
      enableReadyCheck: false,
      autoResendUnfulfilledCommands: false,
      autoResubscribe: false,
      disableClientInfo: true,
      maintNotifications: "disabled",
    });
    this.client.on("error", (error: Error) => this.end(this.explain(error)));
    this.client.on("end", () => this.drop("closed the connection"));
    this.opened = new Promise((resolve, reject) => {
      this.failOpening = reject;
      this.client.connect().then(
        () => {
          this.isOpen = true;
          resolve();
        },
        (error: Error) => this.end(this.explain(error)),
      );
    });
  }

  get isBusy(): boolean {
    return !this.isOpen || this.client.commandQueue.length > 0;
  }

  /** Bulk strings come back as Buffers, and maps as flat lists. */
  call(name: string, args: readonly Argument[]): Promise<unknown> {
    return this.send(new Command(name, args as Argument[]));
  }

  send(command: Command): Promise<unknown> {
    if (this.failure) return Promise.reject(this.failure);
    // Commands sent together share one write, so Redis reads them at once and they share an fsync too.
    if (this.socket.writableCorked === 0) {
      this.socket.cork();
      queueMicrotask(() => this.socket.uncork());
    }
    this.client.sendCommand(command);
    return command.promise.catch(this.rethrow);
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
    const failure = this.drop(reason);
    this.socket.removeAllListeners("data");
    for (const { command } of this.client.commandQueue.toArray()) command.reject(failure);
  }

  hangUp(): void {
    this.socket.destroy();
  }

  private end(failure: LinkError): LinkError {
    if (this.failure) return this.failure;
    this.failure = failure;
    this.failOpening(failure);
    if (!this.isLingering) this.hangUp();
    this.onEnd?.();
    return failure;
  }

  private readonly rethrow = (error: Error): never => {
    throw replyCode(error) === undefined ? this.end(this.explain(error)) : error;
  };

  private explain(cause: NodeJS.ErrnoException): LinkError {
    const code = replyCode(cause);
    const reasons: Record<string, string> = {
      NOAUTH:
        "needs a login: put USER:PASSWORD@ or :PASSWORD@ before the host in the URL. " +
        "The embedded Redis's password is in ~/.warren, or WARREN_HOME, of the account that runs warren",
      WRONGPASS: "refused the login: the user name or password is wrong, or the user is disabled",
    };
    // Not the cause itself for a reply: a server that does not know HELLO quotes its arguments.
    if (code) {
      const reason = reasons[code] ?? `refused the connection: ${cause.message.split(", with args", 1)[0]}`;
      return new LinkError(`Redis at ${this.address} ${reason}`, { refused: code !== "LOADING" && code !== "BUSY" });
    }
    return new LinkError(`Redis at ${this.address} cannot be reached: ${cause.message || cause.code}`, { cause });
  }
}
