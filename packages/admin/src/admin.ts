import { randomBytes } from "node:crypto";
import { VERSION } from "@warrenmq/base";
import type { Broker, SessionDescription } from "@warrenmq/core";
import type { Alarm } from "@warrenmq/redis";
import { Clients, nodeName } from "./clients.js";
import { exportDefinitions } from "./definitions/export.js";
import { type ImportOptions, type ImportReport, importDefinitions } from "./definitions/import.js";
import { examine, type Installation } from "./doctor.js";
import { GlobalParameters } from "./global-parameters.js";
import { Permissions } from "./permissions.js";
import { PolicySettings } from "./policies.js";
import { checkQueues } from "./queue-checks.js";
import { ADMIN, sortedBy, USERS } from "./records.js";
import type { Finding } from "./rows.js";
import { Topology } from "./topology.js";
import { Users } from "./users.js";
import { VhostSettings } from "./vhosts.js";

export interface Status extends Installation {
  readonly version: string;
  /** Those that this process has met. */
  readonly alarms: readonly Alarm[];
  readonly totals: { readonly vhosts: number; readonly users: number };
}

export interface ProcessRow extends SessionDescription {
  readonly node: string;
}

/** What operators do, for mqctl and the HTTP API alike. It checks no permissions, and every read is current. */
export class Admin {
  readonly users: Users;
  readonly permissions: Permissions;
  readonly vhosts: VhostSettings;
  readonly policies: PolicySettings;
  readonly operatorPolicies: PolicySettings;
  readonly globalParameters: GlobalParameters;
  readonly topology: Topology;
  readonly clients: Clients;
  /** With a vhost, these cover its policies, limits and topology alone. */
  readonly definitions = {
    export: (vhost?: string): Promise<Record<string, unknown>> => exportDefinitions(this, vhost),
    import: (document: unknown, vhost?: string, options: ImportOptions = {}): Promise<ImportReport> =>
      importDefinitions(this.broker, document, vhost, options),
  };

  constructor(private readonly broker: Broker) {
    this.users = new Users(broker.system);
    this.permissions = new Permissions(broker.system);
    this.vhosts = new VhostSettings(broker);
    this.policies = new PolicySettings(broker, "policies");
    this.operatorPolicies = new PolicySettings(broker, "operatorPolicies");
    this.globalParameters = new GlobalParameters(broker.system);
    this.topology = new Topology(broker);
    this.clients = new Clients(broker);
  }

  /** Answers even while nodes are down, so its totals are those of the last refresh. */
  async status(): Promise<Status> {
    const { redis, system, vhosts } = this.broker;
    return {
      version: VERSION,
      deployment: redis.kind,
      nodes: await redis.describeNodes(),
      durability: redis.durability,
      alarms: redis.alarms(),
      totals: { vhosts: vhosts.records.size, users: system.section(USERS).size },
    };
  }

  async doctor(): Promise<Finding[]> {
    return [...examine(await this.status()), ...(await checkQueues(this.broker))];
  }

  /** The servers, and the workers that consume or own a queue. */
  async processes(): Promise<ProcessRow[]> {
    const sessions = await this.broker.session.registry.list();
    const rows = Array.from(sessions.values(), (session) => ({ ...session, node: nodeName(session) }));
    return sortedBy(rows, "role", "node");
  }

  /** A random key that all servers of the installation share. It is never exported. */
  async sharedSecret(): Promise<Buffer> {
    const { system } = this.broker;
    const secret =
      system.get<string>(ADMIN, "secret") ??
      (await system.update((draft) => {
        if (!draft.get(ADMIN, "secret")) draft.set(ADMIN, "secret", randomBytes(32).toString("base64"));
        return draft.get<string>(ADMIN, "secret") as string;
      }));
    return Buffer.from(secret, "base64");
  }
}
