import type { QueueStatistics } from "@warrenmq/base";
import { Broker, type QueueDefinition, type Vhost } from "@warrenmq/core";

/** An operator's hold on a throwaway Redis, beside the connection that is under test. */
export class TestControls {
  private constructor(
    private readonly broker: Broker,
    private readonly vhost: Vhost,
  ) {}

  /** Sets the installation up, to keep nothing on disk. */
  static async open(url: string, vhost: string): Promise<TestControls> {
    const broker = await Broker.open(url, { name: "testing", allowUnsafe: true });
    try {
      await broker.setDurability({ strict: false, minReplicas: undefined });
      if (vhost !== "/") await broker.vhosts.put(vhost, {});
      return new TestControls(broker, broker.vhost(vhost));
    } catch (error) {
      await broker.close();
      throw error;
    }
  }

  /** Each queue's counts, and whether any dead letter is between two queues. */
  async look(): Promise<{ queues: [string, QueueStatistics][]; isForwarding: boolean }> {
    const { contents } = this.vhost;
    const found = await Promise.all(
      (await this.definitions()).map(async (queue) => [queue.name, await contents.statistics(queue)] as const),
    );
    const queues = found.flatMap(([name, counts]): [string, QueueStatistics][] => (counts ? [[name, counts]] : []));
    const isForwarding = await contents.isForwarding();
    // Upkeep comes with a session, and until something consumes, no process has one.
    if (isForwarding) await this.broker.session.start();
    return { queues, isForwarding };
  }

  async skipDelays(): Promise<void> {
    await Promise.all((await this.definitions()).map((queue) => this.vhost.contents.skipDelays(queue)));
  }

  close(): Promise<void> {
    return this.broker.close();
  }

  private async definitions(): Promise<QueueDefinition[]> {
    await this.vhost.refresh();
    return [...this.vhost.definitions.queues.values()];
  }
}
