import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SlowDisk } from "@warrenmq/testkit";
import { SUBJECTS, type SubjectName, type Target, targetOf } from "../subjects.js";
import type { RunningBroker } from "./broker.js";
import { startNats } from "./nats.js";
import { startBullmqRedis, startWarrenBroker } from "./on-redis.js";
import { startRabbitmq } from "./rabbitmq.js";

export interface PeerSources {
  readonly rabbitmq: string;
  readonly nats: string;
}

interface Setup extends PeerSources {
  /** Missing without Linux or a C compiler. */
  readonly disk: SlowDisk | undefined;
  /** For Warren's server. */
  readonly nodeArgs: readonly string[];
}

const STARTS = {
  warren: startWarrenBroker,
  /** A second Warren, which a scenario's definitions and data do not weigh down. */
  baseline: startWarrenBroker,
  rabbitmq: ({ rabbitmq, disk }) => startRabbitmq(rabbitmq, disk),
  bullmq: ({ disk }) => startBullmqRedis(disk),
  nats: ({ nats }) => startNats(nats),
} satisfies Record<string, (setup: Setup) => Promise<RunningBroker>>;

/** Starts each broker when a subject first needs it, and keeps it for all the scenarios. */
export class Brokers {
  readonly #started = new Map<keyof typeof STARTS, Promise<RunningBroker>>();
  #stopping: Promise<unknown> | undefined;

  private constructor(
    private readonly setup: Setup,
    private readonly directory: string,
  ) {}

  static async prepare(setup: Omit<Setup, "disk">): Promise<Brokers> {
    const directory = await mkdtemp(join(tmpdir(), "warren-bench-"));
    const disk = process.platform === "linux" ? await SlowDisk.build(directory).catch(() => undefined) : undefined;
    return new Brokers({ ...setup, disk }, directory);
  }

  async target(name: SubjectName, kind: keyof typeof STARTS = SUBJECTS[name].broker): Promise<Target> {
    if (this.#stopping !== undefined) throw new Error("the run was stopped");
    const broker = this.#started.get(kind) ?? STARTS[kind](this.setup);
    this.#started.set(kind, broker);
    return targetOf(name, await broker);
  }

  stop(): Promise<unknown> {
    this.#stopping ??= Promise.allSettled(
      Array.from(this.#started.values(), async (start) => (await start).stop()),
    ).then(() => rm(this.directory, { recursive: true, force: true }));
    return this.#stopping;
  }
}
