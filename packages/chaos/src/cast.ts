import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { endProcess, killWithParent, startWarren, type Warren } from "@warrenmq/testkit";
import type { Assignment, Part, Progress } from "./actors/part.js";

const ACTOR_MAIN = new URL("./actors/main.js", import.meta.url);
const STOP_PATIENCE_MS = 30_000;

export interface Actor {
  readonly id: number;
  readonly part: Part;
  readonly child: ChildProcess;
  progress: Progress;
  /** Its end is no surprise. */
  isDoomed: boolean;
  isGone: boolean;
}

export function describeActor({ id, part }: Actor): string {
  return `${part.protocol} ${part.role} ${id}`;
}

/** The servers, publishers and consumers of one run, each a process of its own. */
export class Cast {
  readonly servers: Warren[] = [];
  /** What went wrong that no journal shows. */
  readonly incidents: string[] = [];
  private readonly everyone: Actor[] = [];
  private readonly retiredServers = new Set<Warren>();

  constructor(
    private readonly redisUrl: string,
    private readonly directory: string,
    private readonly seed: string,
  ) {}

  get amqpUrl(): string {
    return this.servers[0]?.amqpUrl ?? "";
  }

  get confirmed(): number {
    return this.everyone.reduce((sum, actor) => sum + actor.progress.confirmed, 0);
  }

  get delivered(): number {
    return this.everyone.reduce((sum, actor) => sum + actor.progress.delivered, 0);
  }

  actors(...roles: Part["role"][]): Actor[] {
    return this.everyone.filter(({ isGone, part }) => !isGone && (roles.length === 0 || roles.includes(part.role)));
  }

  async addServer(): Promise<void> {
    this.servers.push(this.watch(await startWarren({ redis: this.redisUrl })));
  }

  /** Ends a server by `signal`, starts it again and replaces its clients. Gives the clients that went with it. */
  async restartServer(index: number, signal: "SIGKILL" | "SIGTERM", whileDown?: () => Promise<void>): Promise<Actor[]> {
    const server = this.servers[index] as Warren;
    const clients = this.actors().filter(({ part }) => part.protocol === "amqp" && part.server === index);
    for (const client of clients) client.isDoomed = true;
    this.retiredServers.add(server);
    process.kill(server.pid, signal);
    const status = await server.ended;
    if (signal === "SIGTERM" && status !== 0) this.incidents.push(`a server answered SIGTERM with status ${status}`);
    await whileDown?.();
    this.servers[index] = this.watch(await server.restart());
    await Promise.all(clients.map((client) => this.replace(client)));
    return clients;
  }

  async add(part: Part): Promise<Actor> {
    const id = this.everyone.length + 1;
    const { seed, redisUrl } = this;
    const amqpUrl = this.servers[part.server]?.amqpUrl ?? "";
    const assignment: Assignment = { ...part, id, seed, redisUrl, amqpUrl, journalFile: this.journalFile(id) };
    const child = fork(ACTOR_MAIN, [JSON.stringify(assignment)], { execArgv: [], stdio: ["ignore", 1, "pipe", "ipc"] });
    killWithParent(child);
    const progress = { confirmed: 0, delivered: 0, errors: [], newestSentAt: [] };
    const actor: Actor = { id, part, child, progress, isDoomed: false, isGone: false };
    this.everyone.push(actor);

    let errors = "";
    child.stderr?.on("data", (chunk) => {
      errors = (errors + chunk).slice(0, 2000);
    });
    child.on("message", (latest: Progress) => {
      for (const error of latest.errors.slice(actor.progress.errors.length)) {
        this.incidents.push(`${describeActor(actor)} got an error: ${error}`);
      }
      actor.progress = latest;
    });
    const closed = once(child, "close").then(() => {
      actor.isGone = true;
      if (!actor.isDoomed) this.incidents.push(`${describeActor(actor)} ended by itself: ${errors}`);
    });
    await Promise.race([once(child, "message"), closed]);
    return actor;
  }

  async kill(actor: Actor): Promise<void> {
    actor.isDoomed = true;
    await endProcess(actor.child);
    actor.isGone = true;
  }

  async replace(actor: Actor): Promise<Actor> {
    await this.kill(actor);
    return this.add(actor.part);
  }

  /** Lets the actors finish what they have begun. */
  async dismiss(actors: readonly Actor[]): Promise<void> {
    const dismissOne = async (actor: Actor): Promise<void> => {
      actor.isDoomed = true;
      actor.child.send("stop");
      try {
        const [status] = await once(actor.child, "exit", { signal: AbortSignal.timeout(STOP_PATIENCE_MS) });
        if (status !== 0) this.incidents.push(`${describeActor(actor)} failed while closing`);
      } catch {
        this.incidents.push(`${describeActor(actor)} hung while closing`);
      }
      await this.kill(actor);
    };
    await Promise.all(actors.map(dismissOne));
  }

  async journals(): Promise<Map<number, Buffer>> {
    return new Map(
      await Promise.all(this.everyone.map(async ({ id }) => [id, await readFile(this.journalFile(id))] as const)),
    );
  }

  async stop(): Promise<void> {
    await Promise.all(this.actors().map((actor) => this.kill(actor)));
    for (const server of this.servers) this.retiredServers.add(server);
    await Promise.all(this.servers.map((server) => server.kill().then(() => server.stop())));
  }

  private journalFile(id: number): string {
    return join(this.directory, `${id}.journal`);
  }

  private watch(server: Warren): Warren {
    void server.ended.then((status) => {
      if (!this.retiredServers.has(server)) this.incidents.push(`a server ended by itself with ${status}`);
    });
    return server;
  }
}
