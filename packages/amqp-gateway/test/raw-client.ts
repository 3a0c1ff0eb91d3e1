import { once } from "node:events";
import { connect } from "node:net";
import {
  decodeMethod,
  EMPTY_TABLE,
  FRAME_BODY,
  FRAME_END,
  FRAME_HEADER,
  FRAME_METHOD,
  FrameParser,
  FrameWriter,
  PROTOCOL_HEADER,
  tableFromPlain,
} from "@warrenmq/wire";

export function frame(type, channel, payload) {
  const prefix = Buffer.alloc(7);
  prefix.writeUInt8(type, 0);
  prefix.writeUInt16BE(channel, 1);
  prefix.writeUInt32BE(payload.length, 3);
  return Buffer.concat([prefix, payload, Buffer.of(FRAME_END)]);
}

export function contentHeader(channel, bodySize, properties = Buffer.alloc(2)) {
  const prefix = Buffer.alloc(12);
  prefix.writeUInt16BE(60, 0);
  prefix.writeBigUInt64BE(BigInt(bodySize), 4);
  return frame(FRAME_HEADER, channel, Buffer.concat([prefix, properties]));
}

/** A client that sends exactly what a test says, for what a well-behaved library will not do. */
export class RawClient {
  received = [];
  wake = () => {};

  constructor(port) {
    this.socket = connect({ port, host: "127.0.0.1", noDelay: true });
    this.writer = new FrameWriter(this.socket);
    const parser = new FrameParser(this, 1 << 20);
    this.socket.on("data", (chunk) => parser.push(chunk));
    this.socket.on("error", () => {});
    this.socket.on("close", () => this.push({ name: "disconnected" }));
  }

  /** Logs in and stops short of tune-ok. */
  static async login(port, { mechanism = "PLAIN", response = "\0guest\0guest", properties = {} } = {}) {
    const client = new RawClient(port);
    await once(client.socket, "connect");
    client.write(PROTOCOL_HEADER);
    await client.next();
    const clientProperties = tableFromPlain(properties);
    client.send(0, "connection.start-ok", { clientProperties, mechanism, response: Buffer.from(response) });
    return client;
  }

  /** Connects and opens channel 1. */
  static async open(port, { vhost = "/", frameMax = 131072, heartbeat = 0, ...login } = {}) {
    const client = await RawClient.login(port, login);
    await client.until("connection.tune");
    client.send(0, "connection.tune-ok", { channelMax: 100, frameMax, heartbeat });
    await client.call(0, "connection.open", { vhost });
    await client.call(1, "channel.open");
    return client;
  }

  onFrame(type, channel, bytes, start, end) {
    const payload = bytes.subarray(start, end);
    if (type === FRAME_METHOD) this.push({ channel, ...decodeMethod(bytes, start, end) });
    else this.push({ channel, name: { [FRAME_HEADER]: "header", [FRAME_BODY]: "body" }[type] ?? "heartbeat", payload });
  }

  push(event) {
    this.received.push(event);
    this.wake();
  }

  write(bytes) {
    this.writer.flush();
    this.socket.write(bytes);
  }

  send(channel, name, fields = {}, content = undefined) {
    this.writer.method(channel, { name, arguments: EMPTY_TABLE, ...fields }, content);
  }

  publish(routingKey, body, fields = {}) {
    this.send(1, "basic.publish", { routingKey, ...fields }, { properties: Buffer.alloc(2), body: Buffer.from(body) });
  }

  call(channel, name, fields = {}) {
    this.send(channel, name, fields);
    return this.until(`${name}-ok`);
  }

  async next() {
    while (this.received.length === 0) await new Promise((resolve) => (this.wake = resolve));
    return this.received.shift();
  }

  /** Skips to the next frame of that name, and fails if something closes first. */
  async until(name) {
    for (;;) {
      const event = await this.next();
      if (event.name === name) return event;
      if (/(\.close|disconnected)$/.test(event.name)) throw new Error(`${event.name}: ${event.replyText}`);
    }
  }
}
