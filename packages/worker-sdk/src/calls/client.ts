import { hasCode, WarrenError } from "@warrenmq/base";
import type { Procedure } from "../contracts/procedure.js";
import { closedError, reasonOf } from "../errors.js";
import { Content, InvalidBody } from "../messages/content.js";
import { type MessageProperties, SEND_RULES } from "../messages/properties.js";
import { checkOptions, integer, LONGEST_LOCAL_TIMER_MS, type Rules } from "../options.js";
import type { Sender } from "../sender.js";
import { isTracing, traceCall } from "../tracing.js";
import type { RawMessage, Transport } from "../transport.js";
import { carry, errorIn } from "./format.js";
import { UnservedCallDetector } from "./unserved.js";

export interface CallOptions
  extends Pick<MessageProperties, "headers" | "priority" | "contentType" | "messageId" | "type"> {
  /** Default 30,000. A request that has not started by then never does. */
  readonly timeoutMs?: number;
  /** Stops waiting for the reply. The request may still run. */
  readonly signal?: AbortSignal;
}

const DEFAULT_TIMEOUT_MS = 30_000;

const RULES: Rules<CallOptions> = {
  timeoutMs: integer(1, LONGEST_LOCAL_TIMER_MS),
  signal: { expects: "an AbortSignal", accepts: (value) => value instanceof AbortSignal },
  headers: SEND_RULES.headers,
  priority: SEND_RULES.priority,
  contentType: SEND_RULES.contentType,
  messageId: SEND_RULES.messageId,
  type: SEND_RULES.type,
};

interface OpenCall {
  answer(reply: Content): void;
  fail(error: unknown): void;
}

/** Makes a connection's calls. All their replies come to one direct reply-to address. */
export class RpcClient {
  private readonly calls = new Map<string, OpenCall>();
  private readonly detectors = new Map<string, UnservedCallDetector>();
  private opening: Promise<string> | undefined;
  private lastId = 0;

  constructor(
    private readonly transport: Transport,
    private readonly sender: Sender,
  ) {}

  call(procedure: Procedure, input: unknown, options: CallOptions): Promise<unknown> {
    checkOptions("call", options, RULES);
    const call = async (): Promise<unknown> => this.read(procedure, await this.request(procedure, input, options));
    return isTracing() ? traceCall(procedure.name, call) : call();
  }

  close(): void {
    for (const call of this.calls.values()) call.fail(closedError());
  }

  private async read({ name, options: { output } }: Procedure, reply: Content): Promise<unknown> {
    const remoteError = errorIn(reply, name);
    if (remoteError) throw remoteError;
    try {
      if (output) await reply.validate(output);
      return reply.body;
    } catch (error) {
      // Thrown as it is inside a handler, it would dead-letter that handler's own message.
      if (!(error instanceof InvalidBody)) throw error;
      throw new WarrenError("malformed", `The reply of procedure '${name}' has an ${reasonOf(error)}`);
    }
  }

  private request({ name, options: contract }: Procedure, input: unknown, options: CallOptions): Promise<Content> {
    const { timeoutMs = DEFAULT_TIMEOUT_MS, signal, ...properties } = options;
    signal?.throwIfAborted();
    const correlationId = (++this.lastId).toString(36);
    return new Promise((resolve, reject) => {
      let detector: UnservedCallDetector | undefined;
      const end = (wasAnswered: boolean): void => {
        this.calls.delete(correlationId);
        detector?.remove(correlationId, wasAnswered);
        clearTimeout(timer);
        signal?.removeEventListener("abort", onAbort);
      };
      const answer = (reply: Content): void => {
        end(true);
        resolve(reply);
      };
      const fail = (error: unknown): void => {
        end(false);
        reject(error);
      };
      const unserved = (why: string): void =>
        fail(new WarrenError("unroutable", `Nobody serves procedure '${name}': ${why}`));
      const onAbort = (): void => fail(signal?.reason);
      const onTimeout = (): void =>
        fail(new WarrenError("timeout", `Procedure '${name}' did not reply within ${timeoutMs} ms`));
      const timer = setTimeout(onTimeout, timeoutMs);
      signal?.addEventListener("abort", onAbort);
      this.calls.set(correlationId, { answer, fail });

      const send = async (address: string): Promise<void> => {
        if (!this.calls.has(correlationId)) return;
        const request = carry(input, { ...properties, correlationId, replyTo: address, ttlMs: timeoutMs });
        await this.sender.publish("", name, ...request, contract.input);
        if (!this.calls.has(correlationId)) return;
        detector = this.detectorOf(name, address);
        detector.add(correlationId, unserved);
      };
      this.listen()
        .then(send)
        .catch((error: unknown) => (hasCode(error, "unroutable") ? unserved("it has no queue") : fail(error)));
    });
  }

  private listen(): Promise<string> {
    this.opening ??= this.transport
      .listenForReplies((reply) => this.onReply(reply))
      .catch((error: unknown) => {
        this.opening = undefined;
        throw error;
      });
    return this.opening;
  }

  private onReply(message: RawMessage): void {
    const reply = new Content(message);
    this.calls.get(reply.properties.correlationId ?? "")?.answer(reply);
  }

  private detectorOf(name: string, address: string): UnservedCallDetector {
    const detector =
      this.detectors.get(name) ??
      new UnservedCallDetector(this.transport, name, address, () => this.detectors.delete(name));
    this.detectors.set(name, detector);
    return detector;
  }
}
