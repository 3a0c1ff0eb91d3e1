import { parseDefinitionsFile } from "@warrenmq/admin";
import { type ChannelModel, connect } from "amqplib";
import { EXIT, Failure } from "../failure.js";

const CONNECT_TIMEOUT_MS = 10_000;
const EXPORT_TIMEOUT_MS = 120_000;
const HEARTBEAT_SECONDS = 30;

function parseUrl(text: string, protocols: readonly string[], example: string): URL {
  const url = URL.parse(text);
  if (url?.hostname && protocols.includes(url.protocol)) return url;
  // The text is not quoted, since it may hold a password.
  throw new Failure(EXIT.usage, `Expected a URL such as ${example}, with special characters percent-encoded.`);
}

/** The RabbitMQ that is being left. */
export class SourceBroker {
  readonly #amqp: URL;
  readonly #management: URL;

  constructor(amqpUrl: string, managementUrl: string | undefined) {
    this.#amqp = parseUrl(amqpUrl, ["amqp:", "amqps:"], "amqp://USER:PASSWORD@HOST:5672");
    const { protocol, hostname } = this.#amqp;
    const usual = protocol === "amqps:" ? `https://${hostname}:15671` : `http://${hostname}:15672`;
    this.#management = parseUrl(managementUrl ?? usual, ["http:", "https:"], "http://HOST:15672");
  }

  get address(): string {
    return this.#amqp.host;
  }

  /** The vhost in the URL's path, if it names one. */
  get vhost(): string | undefined {
    return decodeURIComponent(this.#amqp.pathname.slice(1)) || undefined;
  }

  async definitions(signal: AbortSignal): Promise<unknown> {
    const { origin, pathname } = this.#management;
    const url = `${origin}${pathname.replace(/\/(api\/?)?$/, "")}/api/definitions`;
    const { username, password } = [this.#management, this.#amqp].find((one) => one.username) ?? {
      username: "guest",
      password: "guest",
    };
    const login = Buffer.from(`${decodeURIComponent(username)}:${decodeURIComponent(password)}`).toString("base64");
    const response = await fetch(url, {
      headers: { authorization: `Basic ${login}` },
      signal: AbortSignal.any([signal, AbortSignal.timeout(EXPORT_TIMEOUT_MS)]),
    }).catch((error: Error) => {
      const { message } = (error.cause as Error | undefined) ?? error;
      const advice = "Enable its management plugin, or give the address with --management-url.";
      throw new Failure(EXIT.unavailable, `Cannot read RabbitMQ's definitions at ${url} (${message}). ${advice}`);
    });
    if (response.ok) return parseDefinitionsFile(Buffer.from(await response.arrayBuffer()));
    await response.body?.cancel();
    const advice =
      response.status === 401 ? "Use a RabbitMQ user with the administrator tag." : "Check --management-url.";
    throw new Failure(EXIT.unavailable, `RabbitMQ answered ${response.status} at ${url}. ${advice}`);
  }

  async connect(vhost: string): Promise<ChannelModel> {
    const url = new URL(this.#amqp);
    url.pathname = `/${encodeURIComponent(vhost)}`;
    if (!url.searchParams.has("heartbeat")) url.searchParams.set("heartbeat", String(HEARTBEAT_SECONDS));
    const options = { timeout: CONNECT_TIMEOUT_MS, noDelay: true };
    const connection = await connect(url.href, options).catch((error: Error) => {
      const advice = "The user needs read permission in that vhost.";
      throw new Failure(EXIT.unavailable, `Cannot open vhost '${vhost}' at ${url.host} (${error.message}). ${advice}`);
    });
    // A drain reports the failure. Between two drains it shows when the next one opens its channel.
    connection.on("error", () => {});
    return connection;
  }
}
