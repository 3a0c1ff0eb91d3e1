import { hasRole, type Identity, type Role, type VhostAccess } from "@warrenmq/admin";
import type { Context } from "../context.js";
import { notAllowed } from "../http/errors.js";

/** The user behind a request. Tags decide what they may ask for, and permissions what they may do in a vhost. */
export class Caller {
  constructor(
    readonly user: Identity,
    private readonly context: Context,
  ) {}

  get name(): string {
    return this.user.name;
  }

  has(role: Role): boolean {
    return hasRole(this.user, role);
  }

  require(role: Role): void {
    if (!this.has("management")) throw notAllowed("Not management user");
    if (!this.has(role)) throw notAllowed(`Not ${role === "monitoring" ? "monitor" : role} user`);
  }

  /** Whether the caller may list what is in the vhost. */
  mayEnter(vhost: string): boolean {
    return this.has("administrator") || this.context.access.inVhost(this.user, vhost).revoked === undefined;
  }

  /** Whether the caller may see that the vhost exists, and its totals. */
  mayWatch(vhost: string): boolean {
    return this.has("monitoring") || this.mayEnter(vhost);
  }

  async enter(vhost: string): Promise<void> {
    await this.context.admin.vhosts.get(vhost);
    if (!this.mayEnter(vhost)) throw notAllowed("User not authorised to access virtual host");
  }

  visible<Row extends { vhost: string }>(rows: readonly Row[]): Row[] {
    const allowed = new Set([...new Set(rows.map(({ vhost }) => vhost))].filter((vhost) => this.mayEnter(vhost)));
    return rows.filter(({ vhost }) => allowed.has(vhost));
  }

  /** Touching queues, exchanges and messages takes the same permissions as over AMQP, for administrators too. */
  rightsIn(vhost: string): Promise<VhostAccess> {
    return this.context.access.open(this.user, vhost);
  }
}
