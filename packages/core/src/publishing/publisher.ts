import { WarrenError } from "@warrenmq/base";
import type { Message } from "../message/envelope.js";
import { EVENT, Traffic, type VhostTraffic } from "../traffic.js";
import { type Origin, Publication, type PublicationOptions, type PublishOutcome } from "./publication.js";

const DEFAULT_TIMEOUT_MS = 60_000;
/** Redis remembers a batch for ten minutes, so that none can be stored twice while it is retried. */
export const MAX_PUBLISH_TIMEOUT_MS = 300_000;
const MAX_PENDING_BYTES = 512 * 1024 * 1024;
const BOOKKEEPING_BYTES = 256;

export interface PublisherOptions {
  /** How long a message is retried through outages. Default 60 s. */
  readonly timeoutMs?: number;
  /** Whether time spent behind a full Redis is left out of that. Default false. */
  readonly waitsForRoom?: boolean;
}

/** A source of messages, which enter each queue in the order that they were published. */
export class Publisher implements Origin {
  readonly timeoutMs: number;
  readonly waitsForRoom: boolean;
  readonly traffic: Traffic;
  /** Whether whoever publishes is told of each outcome. It matters only to the counts. */
  sendsConfirms = true;
  isAborted = false;
  private pendingBytes = 0;
  private idleWaiters: (() => void)[] = [];

  constructor(
    private readonly dispatch: (publication: Publication) => void,
    private readonly vhostTraffic: VhostTraffic,
    options: PublisherOptions,
  ) {
    this.traffic = new Traffic(vhostTraffic);
    this.timeoutMs = Math.min(options.timeoutMs ?? DEFAULT_TIMEOUT_MS, MAX_PUBLISH_TIMEOUT_MS);
    this.waitsForRoom = options.waitsForRoom ?? false;
  }

  /**
   * Throws if the message itself is unacceptable. Otherwise `done` is called once, later, and must not throw.
   * A body in borrowed memory is given back once it is stored. A large body read from Redis is such, so copy it first.
   */
  publish(message: Message, done: (outcome: PublishOutcome) => void, options?: PublicationOptions): void {
    if (this.pendingBytes > MAX_PENDING_BYTES) {
      const limit = `${MAX_PENDING_BYTES / 2 ** 20} MiB of messages`;
      throw new WarrenError("blocked", `${limit} are waiting to be stored; wait for some before publishing more`);
    }
    const publication = new Publication(message, this, done, options);
    this.pendingBytes += publication.size + BOOKKEEPING_BYTES;
    this.traffic.count(EVENT.publish);
    if (this.sendsConfirms) this.traffic.count(EVENT.publish_confirmable);
    this.vhostTraffic.countBody(message.body.length);
    this.dispatch(publication);
  }

  /** As `publish`, with errors as rejections. */
  send(message: Message, options?: PublicationOptions): Promise<Exclude<PublishOutcome, WarrenError>> {
    return new Promise((resolve, reject) => {
      this.publish(message, (outcome) => (typeof outcome === "string" ? resolve(outcome) : reject(outcome)), options);
    });
  }

  /** Resolves when no message is waiting for its outcome. */
  async idle(): Promise<void> {
    if (this.pendingBytes > 0) await new Promise<void>((resolve) => this.idleWaiters.push(resolve));
  }

  /** Fails the messages that are not routed yet, or are waiting behind a full Redis. */
  abort(): void {
    this.isAborted = true;
  }

  onFinished({ size, exchange }: Publication, outcome: PublishOutcome): void {
    if (typeof outcome === "string") {
      this.vhostTraffic.countRouting(exchange, outcome !== "unroutable");
      if (outcome === "unroutable") this.traffic.count(EVENT.unroutable);
      if (outcome !== "rejected" && this.sendsConfirms) this.traffic.count(EVENT.confirm);
    }
    this.pendingBytes -= size + BOOKKEEPING_BYTES;
    if (this.pendingBytes > 0 || this.idleWaiters.length === 0) return;
    for (const resolve of this.idleWaiters.splice(0)) resolve();
  }
}
