import { setTimeout as sleep } from "node:timers/promises";
import { type Fault, REPLICATED, type Scene, suits } from "./fault.js";
import { pickBusyShard, settled, writable } from "./nodes.js";

/** How long a fault of Redis lasts where it would otherwise wait for consumers, some of whom are away. */
const UNATTENDED_MS = 300;

/** Each takes one of Warren's processes away for the length of `meanwhile`. */
const ABSENCES: Record<string, (scene: Scene, meanwhile: () => Promise<void>) => Promise<void>> = {
  async "a dead worker"({ cast, random, episode }, meanwhile) {
    const worker = random.pick(cast.actors("consumer"));
    episode.victims.push(worker.id);
    await cast.kill(worker);
    await meanwhile();
    await cast.add(worker.part);
  },
  async "a dead server"({ cast, random, episode }, meanwhile) {
    const clients = await cast.restartServer(random.between(0, cast.servers.length - 1), "SIGKILL", meanwhile);
    episode.victims.push(...clients.map(({ id }) => id));
  },
  async "a frozen server"({ cast, random }, meanwhile) {
    const { pid } = random.pick(cast.servers);
    process.kill(pid, "SIGSTOP");
    await meanwhile();
    process.kill(pid, "SIGCONT");
  },
};

/** Two faults at once: one of `redisFaults` while a process is away, or the loss of a whole shard. */
export function pairsWith(redisFaults: readonly Fault[]): Fault[] {
  return [
    {
      name: "two faults at once",
      async inject(scene) {
        const { redis, random, episode } = scene;
        const [absence, takeAway] = random.pick(Object.entries(ABSENCES));
        const fault = random.pick(redisFaults.filter((each) => suits(each, redis.kind)));
        episode.name = `${fault.name}, with ${absence}`;
        await takeAway(scene, async () => {
          await fault.inject({ ...scene, resumed: () => sleep(UNATTENDED_MS) });
          await settled(redis);
        });
        await scene.resumed();
      },
    },
    {
      name: "kill a primary and its replicas",
      on: REPLICATED,
      async inject(scene) {
        const { primary, replicas } = await pickBusyShard(scene);
        const nodes = [primary, ...replicas];
        await Promise.all(nodes.map((node) => node.kill()));
        for (const node of scene.random.shuffle(nodes)) await node.restart();
        await writable(scene.redis, nodes);
        await scene.resumed();
      },
    },
  ];
}
