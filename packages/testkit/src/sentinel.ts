import { eventually } from "./eventually.js";
import type { RedisNode } from "./redis-node.js";
import { type Deployment, primariesAmong, type RedisOptions, replicasOnline, Site } from "./site.js";

const MASTER_NAME = "warren";

export interface SentinelOptions extends RedisOptions {
  /** Default 2, so that one is left to acknowledge writes after a failover. */
  replicas?: number;
  /** Default 1. */
  sentinels?: number;
  /** How long a primary may be silent before it is replaced. Default 1500. */
  downAfterMs?: number;
}

export interface SentinelDeployment extends Deployment {
  readonly masterName: string;
  readonly sentinels: readonly [RedisNode, ...RedisNode[]];
  /** Waits until there is one primary, its replicas are in sync, and every Sentinel knows them all. */
  settled(): Promise<void>;
}

export function startSentinel(options: SentinelOptions = {}): Promise<SentinelDeployment> {
  const { replicas = 2, sentinels: sentinelCount = 1, downAfterMs = 1500, password } = options;
  return Site.build(options, async (site) => {
    const primary = await site.startDataNode("data");
    const startReplica = (): Promise<RedisNode> =>
      site.startDataNode("data", { replicaof: `${primary.host} ${primary.announcedPort}` });
    const nodes = [primary, ...(await Promise.all(Array.from({ length: replicas }, startReplica)))] as const;
    // A Sentinel looks for replicas when it starts, and then only every ten seconds.
    await eventually(() => replicasOnline(nodes, replicas));

    const config = [
      `sentinel monitor ${MASTER_NAME} ${primary.host} ${primary.announcedPort} ${Math.floor(sentinelCount / 2) + 1}`,
      `sentinel down-after-milliseconds ${MASTER_NAME} ${downAfterMs}`,
      `sentinel failover-timeout ${MASTER_NAME} 5000`,
      ...(password ? [`sentinel auth-pass ${MASTER_NAME} ${JSON.stringify(password)}`] : []),
    ];
    const started = Array.from({ length: sentinelCount }, () => site.start({ role: "sentinel", config }));
    const sentinels = (await Promise.all<RedisNode>(started)) as [RedisNode, ...RedisNode[]];

    const primaryOf = async (): Promise<RedisNode> => {
      const sentinel = sentinels.find((node) => node.running) ?? sentinels[0];
      const [, port] = (await sentinel.command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", MASTER_NAME)) as string[];
      return nodes.find((node) => node.announcedPort === Number(port)) ?? primary;
    };
    const agree = async (): Promise<boolean> => {
      const current = await primaryOf();
      for (const sentinel of sentinels) {
        const [master] = await listing(sentinel, "MASTERS");
        if (master?.flags !== "master" || Number(master.port) !== current.announcedPort) return false;
        if (Number(master["num-other-sentinels"]) !== sentinelCount - 1) return false;
        const known = await listing(sentinel, "REPLICAS", MASTER_NAME);
        const ready = known.filter((replica) => replica.flags === "slave" && replica.runid !== "");
        if (ready.length !== replicas) return false;
      }
      return (
        Number((await current.info("replication")).connected_slaves) === replicas && replicasOnline(nodes, replicas)
      );
    };
    const settled = async (): Promise<void> => {
      await eventually(agree, { timeoutMs: 50_000, intervalMs: 50 });
    };
    await settled();

    return {
      url: site.url(sentinels, MASTER_NAME),
      masterName: MASTER_NAME,
      nodes,
      sentinels,
      primaryOf,
      primaries: () => primariesAmong(nodes),
      settled,
      stop: () => site.stop(),
    };
  });
}

async function listing(sentinel: RedisNode, ...args: string[]): Promise<Record<string, string | undefined>[]> {
  const rows = (await sentinel.command("SENTINEL", ...args)) as string[][];
  return rows.map((row) => Object.fromEntries(row.flatMap((name, at) => (at % 2 ? [] : [[name, row[at + 1]]]))));
}
