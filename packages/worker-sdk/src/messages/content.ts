import { PROPERTY_FLAGS, readProperty } from "@warrenmq/wire";
import type { Table } from "../contracts/arguments.js";
import { type Schema, validate } from "../contracts/schema.js";
import { DeadLetter, reasonOf } from "../errors.js";
import type { RawMessage } from "../transport.js";
import { decodeBody, decodeUnlabelled } from "./body.js";
import { type MessageProperties, readProperties } from "./properties.js";

/** A body that is not what its content type or its schema says. */
export class InvalidBody extends DeadLetter {
  override readonly name = "InvalidBody";
  readonly #content: Content;

  constructor(content: Content, reason: string) {
    super(`invalid body: ${reason}`);
    this.#content = content;
  }

  isAbout(content: Content): boolean {
    return this.#content === content;
  }
}

const UNREAD = Symbol("unread");
const NO_HEADERS: Table = Object.freeze({});

/** What a message says, decoded part by part on first use. */
export class Content {
  readonly #message: RawMessage;
  #propertyBytes: Buffer | undefined;
  #body: unknown = UNREAD;
  #properties: MessageProperties | undefined;

  constructor(message: RawMessage) {
    this.#message = message;
  }

  get body(): unknown {
    if (this.#body === UNREAD) this.#body = this.#decode();
    return this.#body;
  }

  get raw(): Buffer {
    return this.#message.body;
  }

  get text(): string {
    return this.raw.toString();
  }

  get exchange(): string {
    return this.#message.exchange;
  }

  get routingKey(): string {
    return this.#message.routingKey;
  }

  get id(): string | undefined {
    return this.#read("messageId");
  }

  get headers(): Table {
    return (this.#has("headers") && this.properties.headers) || NO_HEADERS;
  }

  get properties(): MessageProperties {
    this.#properties ??= readProperties(this.#message.properties);
    return this.#properties;
  }

  /** Replaces the body with the schema's output. */
  validate(schema: Schema): Promise<void> | undefined {
    const given = this.#has("contentType") ? this.body : decodeUnlabelled(this.raw);
    const output = validate(schema, given, (issues) => this.invalid(issues));
    if (output instanceof Promise) {
      return output.then((body) => {
        this.#body = body;
      });
    }
    this.#body = output;
    return undefined;
  }

  invalid(reason: string): InvalidBody {
    return new InvalidBody(this, reason);
  }

  #decode(): unknown {
    try {
      return decodeBody(this.raw, this.#read("contentType"), this.#read("contentEncoding"));
    } catch (error) {
      throw this.invalid(reasonOf(error));
    }
  }

  #has(name: keyof typeof PROPERTY_FLAGS): boolean {
    this.#propertyBytes ??= this.#message.properties;
    return (this.#propertyBytes.readUInt16BE(0) & PROPERTY_FLAGS[name]) !== 0;
  }

  #read(name: "contentType" | "contentEncoding" | "messageId"): string | undefined {
    return this.#has(name) ? readProperty(this.#propertyBytes as Buffer, name) : undefined;
  }
}
