import { Admin, type ChannelRow } from "@warrenmq/admin";
import { EVENT, type Traffic } from "@warrenmq/core";
import {
  AmqpError,
  type Content,
  decodeMethod,
  FRAME_BODY,
  FRAME_HEADER,
  type Method,
  type MethodName,
} from "@warrenmq/wire";
import { ContentAssembler, type OversizedPublish, type Publish } from "./content-assembler.js";
import type { ChannelContext, Client } from "./context.js";
import { Operations } from "./operations.js";
import { Sequencer } from "./sequencer.js";

/** A decoded field table can take this many times its size on the wire. */
const DECODED_GROWTH = 32;

type Request = Method | Publish | OversizedPublish;
/** A step of the channel's own, which takes its turn among the client's requests. */
type Step = { readonly name: "step"; run(): Promise<void> };

/**
 * Runs one channel's requests in order. Publishes and acks stream through without waiting for Redis; any method that
 * could observe them waits until they have landed.
 *
 * A channel is live until it fails or closes. From then on it drops all requests but channel.close and close-ok.
 * Whoever closes it, its deliveries are back in their queues and its publishes have landed before the client hears.
 */
export class Channel implements ChannelContext {
  readonly traffic: Traffic;
  private readonly assembler: ContentAssembler;
  private readonly sequencer: Sequencer<Request | Step>;
  private readonly operations: Operations;
  private isLive: boolean = true;
  /** A failure that the client has not been told of yet. */
  private pendingClose: Method<"channel.close"> | undefined;
  private released: Promise<void> | undefined;

  constructor(
    readonly number: number,
    readonly client: Client,
  ) {
    const { requestMemory } = client.socket;
    this.assembler = new ContentAssembler(requestMemory, client.limits.maxMessageBytes);
    this.sequencer = new Sequencer(requestMemory, (command) => this.execute(command));
    this.operations = new Operations(this);
    this.traffic = this.operations.publishing.traffic;
    this.traffic.count(EVENT.channel_created);
  }

  get name(): string {
    return `${this.client.name} (${this.number})`;
  }

  get isPublishing(): boolean {
    return this.operations.publishing.inFlight > 0;
  }

  /** Answers channel.open. The channel must already show in listings, so that it counts towards the user's limit. */
  open(): void {
    const { access, broker } = this.client;
    const { maxChannels, user } = access;
    const run = async (): Promise<void> => {
      if (maxChannels !== undefined && (await new Admin(broker).clients.channels({ user })).length > maxChannels) {
        const detail = `number of channels opened for user '${user}' has reached the maximum allowed user limit`;
        throw new AmqpError("NOT_ALLOWED", `${detail} of (${maxChannels})`);
      }
      this.send({ name: "channel.open-ok" });
    };
    this.sequencer.submit({ name: "step", run });
  }

  /** Throws for a frame that breaks the protocol. */
  onFrame(type: number, bytes: Buffer, start: number, end: number): void {
    const { assembler, sequencer } = this;
    if (type === FRAME_HEADER || type === FRAME_BODY) {
      if (!this.isLive) return;
      const request = type === FRAME_BODY ? assembler.onBody(bytes, start, end) : assembler.onHeader(bytes, start, end);
      if (request)
        sequencer.submit(request, request.name === "publish" ? request.properties.length + request.body.length : 0);
      return;
    }
    const method = decodeMethod(bytes, start, end);
    if (this.isLive) assembler.onMethod(method);
    if (method.name !== "basic.publish") sequencer.submit(method, (end - start) * DECODED_GROWTH);
  }

  send(method: Method, content?: Content): void {
    this.client.socket.send(this.number, method, content);
  }

  fail(cause: unknown, method?: MethodName): void {
    const error = AmqpError.from(cause);
    const wasLive = this.isLive;
    this.isLive = false;
    if (error.closesConnection) {
      this.client.fail(error, method);
    } else if (wasLive) {
      this.client.logger.warn({ channel: this.name, method, reason: error.message }, "Closing an AMQP channel");
      this.pendingClose = { name: "channel.close", ...error.closeArguments(method) };
      this.sequencer.submit({ name: "step", run: () => this.release() });
    }
  }

  /** Runs the requests received so far, then lets go of everything. For a connection that is closing. */
  finish(): Promise<void> {
    return new Promise((resolve) =>
      this.sequencer.submit({ name: "step", run: () => this.release().finally(resolve) }),
    );
  }

  /** Hurries `finish` by dropping the requests that are still waiting. */
  abort(): void {
    this.isLive = false;
    this.operations.publishing.abort();
  }

  resume(): void {
    this.operations.consuming.resume();
  }

  checkAccess(): void {
    try {
      this.operations.consuming.checkAccess();
    } catch (error) {
      this.fail(error);
    }
  }

  describe(): ChannelRow {
    const { name: connection, access } = this.client;
    const { name, number } = this;
    return { name, connection, number, vhost: access.vhost, user: access.user, ...this.operations.describe() };
  }

  private execute(command: Request | Step): Promise<void> | undefined {
    try {
      return this.dispatch(command)?.catch((error) => this.fail(error, methodOf(command)));
    } catch (error) {
      this.fail(error, methodOf(command));
      return undefined;
    }
  }

  private dispatch(command: Request | Step): Promise<void> | undefined {
    const { operations, client } = this;
    if (command.name === "step") return command.run();
    if (command.name === "channel.close") return this.close();
    if (!this.isLive) {
      if (command.name === "channel.close-ok" && this.released !== undefined) client.onChannelClosed(this.number);
      return undefined;
    }
    if (command.name === "publish") {
      if (!operations.publishing.knowsExchange(command.exchange)) return this.publishAfterRefresh(command);
      operations.publish(command);
      return undefined;
    }
    if (command.name === "oversized") {
      const detail = `message size ${command.size} is larger than configured max size ${client.limits.maxMessageBytes}`;
      throw new AmqpError("PRECONDITION_FAILED", detail);
    }
    return operations.runAtOnce(command) ? undefined : this.runAfterFlush(command);
  }

  /** Holds up the channel, so that nothing sent after a publish to a missing exchange takes effect. */
  private async publishAfterRefresh(message: Publish): Promise<void> {
    await this.client.vhost.refresh();
    if (this.isLive) this.operations.publish(message);
  }

  private async runAfterFlush(method: Method): Promise<void> {
    await this.operations.flush();
    if (this.isLive) await this.operations.run(method);
  }

  private async close(): Promise<void> {
    await this.release();
    this.client.onChannelClosed(this.number);
    this.send({ name: "channel.close-ok" });
  }

  private async release(): Promise<void> {
    if (!this.released) this.traffic.count(EVENT.channel_closed);
    this.released ??= this.operations.close();
    try {
      await this.released;
    } finally {
      // Only now, so that a publish that turns out to have failed is still reported.
      this.isLive = false;
      this.assembler.reset();
    }
    if (this.pendingClose && this.client.isOpen) this.send(this.pendingClose);
    this.pendingClose = undefined;
  }
}

function methodOf({ name }: Request | Step): MethodName | undefined {
  if (name === "step") return undefined;
  return name === "publish" || name === "oversized" ? "basic.publish" : name;
}
