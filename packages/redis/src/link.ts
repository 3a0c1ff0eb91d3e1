import { randomBytes } from "node:crypto";
import type { NodeConnection } from "./node-connection.js";
import { promotionOf } from "./replicas.js";
import { type Fields, parseInfo } from "./replies.js";
import { type Argument, Request } from "./request.js";
import type { Script } from "./script.js";
import { ScriptLoader } from "./script-loader.js";
import { whyUnsupported } from "./unsupported.js";

/** One connection to a primary. Bulk strings come back as Buffers, and maps as flat lists. */
export interface Link {
  /** Random, and new for each connection. */
  readonly token: string;
  readonly address: string;
  /** Changes when Redis restarts. */
  readonly runId: string;
  /** The replication id that this primary followed before its promotion, or "". */
  readonly promotion: string;
  evaluate(script: Script, keys: readonly string[], args: readonly Argument[]): Promise<unknown>;
  command(name: string, args: readonly Argument[]): Promise<unknown>;
}

/** Reads who is at the other end, and refuses a server that Warren cannot use. */
export async function identify(connection: NodeConnection): Promise<Fields> {
  // Before 7.0, INFO takes one section only.
  const replies = await Promise.all(["server", "replication"].map((section) => connection.call("INFO", [section])));
  const info = parseInfo(replies.join(""));
  const objection = whyUnsupported(info, connection.address);
  if (objection) throw connection.drop(objection, true);
  return info;
}

export class PrimaryLink implements Link {
  readonly token = randomBytes(9).toString("base64url");
  readonly address: string;
  readonly runId: string;
  readonly promotion: string;
  /** Calls are numbered from 1 as they are sent. Redis answers them in that order. */
  lastSent = 0;
  lastAnswered = 0;
  private readonly loader: ScriptLoader;

  constructor(
    readonly connection: NodeConnection,
    info: Fields,
  ) {
    this.address = connection.address;
    this.loader = new ScriptLoader(connection);
    this.runId = info.run_id ?? "";
    this.promotion = promotionOf(info);
  }

  static async open(connection: NodeConnection): Promise<PrimaryLink> {
    const info = await identify(connection);
    if (info.role !== "master") throw connection.drop(`is a replica of ${info.master_host}:${info.master_port}`);
    return new PrimaryLink(connection, info);
  }

  async evaluate(script: Script, keys: readonly string[], args: readonly Argument[]): Promise<unknown> {
    for (;;) {
      const number = ++this.lastSent;
      try {
        const reply = await this.connection.send(this.loader.request(script, keys, args));
        this.lastAnswered = number;
        return reply;
      } catch (error) {
        await this.loader.recover(script, error);
      }
    }
  }

  async command(name: string, args: readonly Argument[]): Promise<unknown> {
    const number = ++this.lastSent;
    const reply = await this.connection.send(new Request(name, args));
    this.lastAnswered = number;
    return reply;
  }

  /** Ends the link if INFO shows that the node has been a replica since the handshake: it may have shed our writes. */
  checkStillPrimary(info: Fields): void {
    const promotion = promotionOf(info);
    if (info.role !== "master" || (promotion !== "" && promotion !== this.promotion)) {
      throw this.connection.drop("was replaced as the primary");
    }
  }
}
