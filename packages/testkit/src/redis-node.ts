import { type ChildProcess, spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { mkdtemp, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Redis } from "ioredis";
import type { Certificate } from "./certificate.js";
import { eventually } from "./eventually.js";
import { freePort } from "./ports.js";
import { endProcess, freezeProcess, isRunning, killWithParent } from "./processes.js";
import { type FaultProxy, startProxy } from "./proxy.js";

export type Argument = string | number | Buffer;

/** One Redis process. */
export interface RedisNode {
  readonly host: string;
  readonly port: number;
  readonly address: string;
  /** With the `proxied` option, what stands between this node and everyone else. */
  readonly proxy: FaultProxy | undefined;
  /** The port that clients and other nodes know it by: the proxy's, if there is one. */
  readonly announcedPort: number;
  readonly pid: number | undefined;
  readonly running: boolean;
  /** Runs a command on this very node. Bulk replies are strings. */
  command(name: string, ...args: Argument[]): Promise<unknown>;
  info(section?: string): Promise<Record<string, string>>;
  /** kill -9. */
  kill(): Promise<void>;
  /** SIGSTOP. */
  pause(): void;
  /** SIGCONT. */
  resume(): void;
  /** Kills the process if it runs, starts it on the same port and data, and waits until it has loaded. */
  restart(): Promise<void>;
}

export interface NodeSetup {
  binary: string;
  /** The node keeps its files in a new directory below this one. */
  directory: string;
  /** Lines of redis.conf. */
  config: string[];
  role: "data" | "cluster" | "sentinel";
  proxied?: boolean | undefined;
  password?: string | undefined;
  certificate?: Certificate | undefined;
  env?: Record<string, string> | undefined;
}

export function parseInfo(text: unknown): Record<string, string> {
  return Object.fromEntries(Array.from(String(text).matchAll(/^([^#:\r\n]+):(.*)$/gm), (line) => line.slice(1)));
}

export class RedisProcess implements RedisNode {
  readonly host = "127.0.0.1";
  private child: ChildProcess | undefined;
  private client: Redis | undefined;

  private constructor(
    private readonly setup: NodeSetup,
    readonly directory: string,
    readonly port: number,
    readonly busPort: number,
    readonly proxy: FaultProxy | undefined,
  ) {}

  static async start(setup: NodeSetup): Promise<RedisProcess> {
    for (let attempt = 1; ; attempt++) {
      const directory = await mkdtemp(join(setup.directory, "node-"));
      const port = await freePort();
      const proxy = setup.proxied ? await startProxy({ port }) : undefined;
      const node = new RedisProcess(setup, directory, port, await freePort(), proxy);
      await writeFile(join(directory, "redis.conf"), node.configText());
      try {
        await node.restart();
        return node;
      } catch (error) {
        await node.stop();
        // Another process may take a port between our look and Redis's bind.
        if (attempt === 5 || !String(error).includes("already in use")) throw error;
      }
    }
  }

  get address(): string {
    return `${this.host}:${this.port}`;
  }

  get announcedPort(): number {
    return this.proxy?.port ?? this.port;
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  get running(): boolean {
    return this.child !== undefined && isRunning(this.child);
  }

  command(name: string, ...args: Argument[]): Promise<unknown> {
    if (!this.client || this.client.status === "end") {
      const { password, certificate } = this.setup;
      this.client = new Redis({
        host: this.host,
        port: this.port,
        password,
        tls: certificate && { ca: readFileSync(certificate.certFile) },
        protocol: 2,
        retryStrategy: null,
        enableReadyCheck: false,
        disableClientInfo: true,
        maintNotifications: "disabled",
        disconnectTimeout: 0,
      }).on("error", () => {});
    }
    return this.client.call(name, ...args);
  }

  async info(section = "default"): Promise<Record<string, string>> {
    return parseInfo(await this.command("INFO", section));
  }

  async kill(): Promise<void> {
    this.client?.disconnect();
    this.client = undefined;
    if (this.child) await endProcess(this.child);
  }

  async stop(): Promise<void> {
    await this.kill();
    await this.proxy?.stop();
  }

  pause(): void {
    if (this.child) freezeProcess(this.child);
  }

  resume(): void {
    this.child?.kill("SIGCONT");
  }

  async restart(): Promise<void> {
    await this.kill();
    const { binary, role, env } = this.setup;
    const args = [join(this.directory, "redis.conf"), ...(role === "sentinel" ? ["--sentinel"] : [])];
    const child = spawn(binary, args, { cwd: this.directory, env: { ...process.env, ...env } });
    this.child = child;
    killWithParent(child);
    // Its own log says when it listens. An answer on the port could come from someone else's server.
    await new Promise<void>((resolve, reject) => {
      let log = "";
      const onOutput = (chunk: Buffer): void => {
        log = log.slice(-4096) + chunk;
        if (/ready to accept connections|\+monitor/i.test(log)) resolve();
      };
      child.stdout.on("data", onOutput);
      child.stderr.on("data", onOutput);
      child.once("error", reject);
      child.once("close", () => reject(new Error(`${binary} ended at start:\n${log}`)));
    });
    await eventually(async () => !isRunning(child) || (await this.info("server")));
    if (!isRunning(child)) throw new Error(`${binary} ended just after its start`);
  }

  private configText(): string {
    const { role, password, certificate, config } = this.setup;
    const lines = [`bind ${this.host}`];
    if (certificate) {
      lines.push(
        ...["port 0", `tls-port ${this.port}`, "tls-auth-clients optional", "tls-replication yes", "tls-cluster yes"],
        `tls-cert-file "${certificate.certFile}"`,
        `tls-ca-cert-file "${certificate.certFile}"`,
        `tls-key-file "${certificate.keyFile}"`,
      );
    } else {
      lines.push(`port ${this.port}`);
    }
    if (password) lines.push(`requirepass ${JSON.stringify(password)}`, `masterauth ${JSON.stringify(password)}`);
    if (role === "cluster") lines.push("cluster-enabled yes", `cluster-port ${this.busPort}`);
    if (this.proxy) {
      lines.push(`replica-announce-port ${this.proxy.port}`, `cluster-announce-port ${this.proxy.port}`);
      lines.push(`cluster-announce-bus-port ${this.busPort}`);
    }
    return `${[...lines, ...config].join("\n")}\n`;
  }
}
