import { Registry, type Schedule } from "@warrenmq/admin/schedules";
import type { Logger } from "@warrenmq/base";
import type { Broker } from "@warrenmq/core";
import { BRIDGE_REPORTS, type Bridge, type BridgeReport } from "./bridges/bridges.js";
import { type Attempt, Task } from "./task.js";

const SCHEDULES = "schedules";

/** Keeps one task running for each bridge, and one for all schedules while there are any. */
class Supervisor {
  private readonly schedules: Registry<Schedule>;
  private readonly bridges: Registry<Bridge>;
  /** By the bridge's id, or `SCHEDULES`. */
  private readonly tasks = new Map<string, Task>();
  private readonly stopping = new Set<Promise<unknown>>();
  private readonly moved = new Map<string, number>();
  private readonly listeners: (() => void)[];
  private reporting: { stop(): void } | undefined;

  constructor(
    private readonly broker: Broker,
    private readonly logger: Logger,
  ) {
    this.schedules = new Registry(broker, "schedule");
    this.bridges = new Registry(broker, "bridge");
    this.listeners = [this.schedules, this.bridges].map((registry) => registry.onChange(() => this.follow()));
    this.follow();
  }

  async close(): Promise<void> {
    for (const stop of this.listeners) stop();
    this.reporting?.stop();
    this.keepOnly(new Set());
    await Promise.all(this.stopping);
  }

  private follow(): void {
    const { broker, logger } = this;
    const bridges = this.bridges.all;
    const wanted = new Set(bridges.map(({ id }) => id));
    if (this.schedules.all.length > 0) {
      wanted.add(SCHEDULES);
      this.start(SCHEDULES, "The scheduler", async (attempt) => {
        const { runSchedules } = await import("./schedules/run.js");
        await runSchedules(broker, logger, attempt);
      });
    }
    for (const bridge of bridges) {
      this.reporting ??= broker.bus.answer(BRIDGE_REPORTS, () => this.reports());
      this.start(bridge.id, `Bridge '${bridge.name}' in vhost '${bridge.vhost}'`, async (attempt) => {
        const { runBridge } = await import("./bridges/run.js");
        const onMoved = (count: number): void => {
          if (this.tasks.has(bridge.id)) this.moved.set(bridge.id, (this.moved.get(bridge.id) ?? 0) + count);
        };
        await runBridge({ broker, bridge, attempt, onMoved });
      });
    }
    this.keepOnly(wanted);
  }

  private start(id: string, title: string, work: (attempt: Attempt) => Promise<void>): void {
    if (!this.tasks.has(id)) this.tasks.set(id, new Task(this.logger, title, work));
  }

  private keepOnly(wanted: ReadonlySet<string>): void {
    for (const [id, task] of this.tasks) {
      if (wanted.has(id)) continue;
      this.tasks.delete(id);
      this.moved.delete(id);
      const stopped: Promise<unknown> = task.stop().then(() => this.stopping.delete(stopped));
      this.stopping.add(stopped);
    }
  }

  private reports(): BridgeReport[] {
    return Array.from(this.tasks, ([id, { problem }]) => ({ id, problem, moved: this.moved.get(id) ?? 0 }));
  }
}

/** Runs the installation's schedules and bridges, sharing the work with any other server. Close it before the broker. */
export function startBullMq({ broker, logger }: { broker: Broker; logger: Logger }): { close(): Promise<void> } {
  return new Supervisor(broker, logger);
}
