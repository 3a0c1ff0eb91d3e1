import type { AccessControl } from "@warrenmq/admin";
import { AmqpError } from "@warrenmq/wire";
import { Sequencer } from "../channel/sequencer.js";
import type { AmqpConnection } from "./amqp-connection.js";

/** A timer cannot run for as long as a token can last, and the clock may be set meanwhile. */
const RECHECK_MS = 60_000;

/** Keeps a connection that logged in with a token in step with it: its expiry, and connection.update-secret. */
export class TokenRenewal {
  private readonly updates: Sequencer<string>;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly connection: AmqpConnection,
    private readonly accessControl: AccessControl,
  ) {
    this.updates = new Sequencer(connection.socket.requestMemory, (token) =>
      this.renew(token).catch((error) => connection.fail(error, "connection.update-secret")),
    );
    connection.socket.raw.once("close", () => clearTimeout(this.timer));
    this.watchExpiry();
  }

  update(secret: Buffer): void {
    this.updates.submit(secret.toString(), secret.length);
  }

  private async renew(token: string): Promise<void> {
    const { connection, accessControl } = this;
    if (!connection.isOpen) return;
    const { user, vhost } = connection.access;
    const identity = await accessControl.loginWithToken(token);
    if (identity?.name !== user) throw new AmqpError("NOT_ALLOWED", "New secret was refused by one of the backends");
    if (!connection.isOpen) return;
    connection.access = accessControl.inVhost(identity, vhost);
    connection.socket.send(0, { name: "connection.update-secret-ok" });
    connection.onAccessChange();
    this.watchExpiry();
  }

  /** Other requests are checked as they come, but a running consumer makes none. */
  private watchExpiry(): void {
    clearTimeout(this.timer);
    const leftMs = (this.connection.access.identity.token?.expiresAtMs ?? 0) - Date.now();
    if (leftMs <= 0) this.connection.onAccessChange();
    else this.timer = setTimeout(() => this.watchExpiry(), Math.min(leftMs, RECHECK_MS)).unref();
  }
}
