import { setTimeout as sleep } from "node:timers/promises";
import { describeResource } from "@warrenmq/base";
import type { RedisClient } from "@warrenmq/redis";
import type { QueueDefinition } from "../model/definitions.js";
import type { Vhost } from "../vhost/vhost.js";
import type { Vhosts } from "../vhost/vhosts.js";

/** A check takes Redis about 0.1 ms. */
const QUEUES_AT_ONCE = 20;
const PAUSE_MS = 20;
/** Long enough for a monitor that asks once a minute to see it. */
const ALARM_MS = 120_000;

/** Compares queues' counters with what they hold. One that is wrong is repaired, and raises an alarm for a while. */
export class QueueChecker {
  private readonly alarmTimers = new Map<string, NodeJS.Timeout>();

  constructor(
    private readonly redis: RedisClient,
    private readonly vhosts: Vhosts,
  ) {}

  async checkAll(signal: AbortSignal): Promise<void> {
    for (const name of [...this.vhosts.records.keys()]) {
      const vhost = this.vhosts.get(name);
      await vhost.refresh();
      const queues = [...vhost.definitions.queues.values()];
      for (let first = 0; first < queues.length && !signal.aborted; first += QUEUES_AT_ONCE) {
        await Promise.all(queues.slice(first, first + QUEUES_AT_ONCE).map((queue) => this.visit(vhost, queue)));
        await sleep(PAUSE_MS, undefined, { ref: false });
      }
    }
  }

  /** False if the queue is beyond repair. */
  async check(vhost: Vhost, queue: QueueDefinition): Promise<boolean> {
    const health = await vhost.contents.check(queue);
    const resource = describeResource("queue", queue.name, vhost.name);
    if (health?.failure) {
      this.raise(resource, `The ${resource} is damaged and could not be repaired: ${health.failure}`);
    } else if (health?.lastRepair && health.lastRepair.ageMs < ALARM_MS) {
      const outcome = "Messages whose fate was in doubt are delivered again";
      this.raise(resource, `The ${resource} was repaired: ${health.lastRepair.cause}. ${outcome}.`);
    }
    return !health?.failure;
  }

  private async visit(vhost: Vhost, queue: QueueDefinition): Promise<void> {
    // Format 1 as 0.1.0 wrote it lacks this setting.
    const mayLackSetting = vhost.definitions.settingsOf(queue).deadLettersWait;
    if ((await this.check(vhost, queue)) && mayLackSetting) await vhost.queues.configure(queue);
  }

  private raise(resource: string, message: string): void {
    this.redis.raised.raise(resource, "queue", message);
    clearTimeout(this.alarmTimers.get(resource));
    const clear = (): void => {
      this.alarmTimers.delete(resource);
      this.redis.raised.clear(resource, "queue");
    };
    this.alarmTimers.set(resource, setTimeout(clear, ALARM_MS).unref());
  }
}
