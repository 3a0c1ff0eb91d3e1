import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Certificate, createCertificate } from "./certificate.js";
import { type NodeSetup, type RedisNode, RedisProcess } from "./redis-node.js";

export interface RedisOptions {
  /** redis.conf settings, over defaults that Warren accepts as safe: `{ maxmemory: "32mb" }`. */
  config?: Record<string, string | number>;
  /** The default user's password. */
  password?: string;
  /** An ACL user, which the URL then names. Its `rules` default to everything. */
  user?: { name: string; password: string; rules?: string };
  /** Serve TLS only, with a new certificate that the URL names as its authority. */
  tls?: boolean;
  /** Put a fault proxy in front of each data node. Not with `tls`. */
  proxied?: boolean;
  /** Default: WARREN_TEST_REDIS_SERVER, then `redis-server`. */
  binary?: string;
  /** More environment for the data nodes. */
  env?: Record<string, string>;
}

export interface Deployment {
  readonly url: string;
  /** The data nodes, those that started as primaries first. */
  readonly nodes: readonly [RedisNode, ...RedisNode[]];
  /** The running nodes that are primaries now. Resume paused nodes first. */
  primaries(): Promise<RedisNode[]>;
  /** The primary that holds `key` now. */
  primaryOf(key: string): Promise<RedisNode>;
  stop(): Promise<void>;
}

export const SAFE_CONFIG = {
  appendonly: "yes",
  appendfsync: "always",
  save: '""',
  "repl-diskless-sync-delay": 0,
};

export function binaryOf(options: RedisOptions): string {
  return options.binary ?? process.env.WARREN_TEST_REDIS_SERVER ?? "redis-server";
}

/** What the processes of one deployment share: a directory, a certificate and logins. */
export class Site {
  private readonly starts: Promise<RedisProcess>[] = [];

  private constructor(
    private readonly options: RedisOptions,
    private readonly directory: string,
    private readonly certificate: Certificate | undefined,
  ) {}

  /** Runs `build` on a new site, and clears the site away if that fails. */
  static async build<T>(options: RedisOptions, build: (site: Site) => Promise<T>): Promise<T> {
    const directory = await mkdtemp(join(tmpdir(), "warren-redis-"));
    const site = new Site(options, directory, options.tls ? await createCertificate(directory) : undefined);
    try {
      return await build(site);
    } catch (error) {
      await site.stop();
      throw error;
    }
  }

  startDataNode(role: "data" | "cluster", defaults: Record<string, string | number> = {}): Promise<RedisProcess> {
    const { user, env, proxied } = this.options;
    const settings = { ...SAFE_CONFIG, ...defaults, ...this.options.config };
    const config = Object.entries(settings).map(([name, value]) => `${name} ${value}`);
    if (user) config.push(`user ${user.name} on ${JSON.stringify(`>${user.password}`)} ${user.rules ?? "~* &* +@all"}`);
    return this.start({ role, config, env, proxied });
  }

  start(setup: Pick<NodeSetup, "role" | "config" | "env" | "proxied">): Promise<RedisProcess> {
    const { options, directory, certificate } = this;
    const binary = binaryOf(options);
    const start = RedisProcess.start({ ...setup, binary, directory, certificate, password: options.password });
    this.starts.push(start);
    return start;
  }

  url(nodes: readonly RedisNode[], sentinelMaster?: string): string {
    const { user, password } = this.options;
    const secret = user?.password ?? password;
    const login = secret ? `${encodeURIComponent(user?.name ?? "")}:${encodeURIComponent(secret)}@` : "";
    const query = new URLSearchParams();
    if (this.certificate) query.set("ca", this.certificate.certFile);
    if (sentinelMaster && password) query.set("sentinelPassword", password);
    const scheme = `${this.certificate ? "rediss" : "redis"}${sentinelMaster ? "+sentinel" : ""}`;
    const hosts = nodes.map((node) => `${node.host}:${node.announcedPort}`).join(",");
    return `${scheme}://${login}${hosts}${sentinelMaster ? `/${sentinelMaster}` : ""}${query.size ? `?${query}` : ""}`;
  }

  async stop(): Promise<void> {
    await Promise.allSettled(this.starts.map(async (start) => (await start).stop()));
    await rm(this.directory, { recursive: true, force: true, maxRetries: 5 });
  }
}

export async function primariesAmong(nodes: readonly RedisNode[]): Promise<RedisNode[]> {
  const running = nodes.filter((node) => node.running);
  const reports = await Promise.all(running.map((node) => node.info("replication")));
  return running.filter((_, index) => reports[index]?.role === "master");
}

/** Whether `count` replicas in all have finished their first sync and acknowledge writes. */
export async function replicasOnline(nodes: readonly RedisNode[], count: number): Promise<boolean> {
  const reports = await Promise.all(nodes.map((node) => node.info("replication")));
  const online = reports.flatMap((report) => Object.values(report)).filter((line) => line.includes("state=online"));
  return online.length === count && reports.filter((report) => report.master_link_status === "up").length === count;
}
