import { warnUnlessClosed } from "@warrenmq/base";
import type { Partitions } from "../partitions/partitions.js";
import type { Session } from "../session/session.js";
import { BackgroundTask } from "./background-task.js";
import { PartitionDuty, type Tools } from "./partition-duty.js";

const PATROL_MS = 250;
/** Those off duty look in less often the more of them there are, so that the fleet's cost stays level. */
const STANDBY_MS_PER_SESSION = 50;
const LONGEST_STANDBY_MS = 20_000;
const SLOW_PATROL_MS = 2000;
const DISTURBANCE_MEMORY_MS = 1000;
/** Several standby periods of a small fleet. */
const HEALTHY_SILENCE_MS = 5000;
const CHECK_QUEUES_MS = 60_000;

/** Stands by for upkeep duty, which one session at a time has, and does it while it is this one. */
export class Keeper {
  private readonly patrolling: BackgroundTask;
  private duties: PartitionDuty[] | undefined;
  private checking: BackgroundTask | undefined;
  private departures = -1;
  private disturbedAt = Number.NEGATIVE_INFINITY;
  private overdueAt = performance.now() + HEALTHY_SILENCE_MS;
  private isStopped = false;

  constructor(
    private readonly session: Session,
    private readonly isServer: boolean,
    private readonly partitions: Partitions,
    private readonly tools: Tools,
  ) {
    this.patrolling = new BackgroundTask(
      () => this.patrol(),
      warnUnlessClosed(tools.logger, "Could not check on other processes"),
    );
  }

  /** Whether the last patrol came back about when it should have. */
  get isMakingProgress(): boolean {
    return performance.now() < this.overdueAt;
  }

  start(): void {
    this.patrolling.runIn(0);
  }

  stop(): void {
    this.isStopped = true;
    this.patrolling.stop();
    this.resign();
  }

  private async patrol(): Promise<void> {
    const sessionId = await this.session.start();
    const startedAt = performance.now();
    const noteDisturbance = (): void => {
      this.disturbedAt = performance.now();
    };
    const wasDisturbed = (): boolean => performance.now() - this.disturbedAt < DISTURBANCE_MEMORY_MS;
    const patrol = await this.session.registry.patrol(sessionId, this.isServer, wasDisturbed, noteDisturbance);
    if (this.isStopped) return;
    if (performance.now() - startedAt > SLOW_PATROL_MS) noteDisturbance();

    let delayMs = PATROL_MS;
    if (patrol.isOnDuty) {
      this.duties ??= this.partitions.all.map((partition) => new PartitionDuty(partition, this.tools));
      this.checking ??= this.startChecking();
      if (patrol.departures !== this.departures) for (const duty of this.duties) duty.evictEnded();
      this.departures = patrol.departures;
    } else {
      this.resign();
      const standbyMs = Math.min(patrol.sessions * STANDBY_MS_PER_SESSION, LONGEST_STANDBY_MS);
      if (!this.isServer) delayMs = Math.max(PATROL_MS, standbyMs * Math.random());
    }
    this.overdueAt = performance.now() + delayMs + HEALTHY_SILENCE_MS;
    this.patrolling.runIn(delayMs);
  }

  private startChecking(): BackgroundTask {
    const checkAll = async (signal: AbortSignal): Promise<void> => {
      await this.tools.checker.checkAll(signal);
      task.runIn(CHECK_QUEUES_MS);
    };
    const task = new BackgroundTask(checkAll, warnUnlessClosed(this.tools.logger, "Could not check the queues"));
    task.runIn(0);
    return task;
  }

  private resign(): void {
    this.checking?.stop();
    this.checking = undefined;
    for (const duty of this.duties ?? []) duty.stop();
    this.duties = undefined;
    this.departures = -1;
  }
}
