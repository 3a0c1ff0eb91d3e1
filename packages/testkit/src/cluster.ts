import { eventually } from "./eventually.js";
import { parseInfo, type RedisNode, type RedisProcess } from "./redis-node.js";
import { type Deployment, primariesAmong, type RedisOptions, replicasOnline, Site } from "./site.js";

const SLOT_COUNT = 16_384;

export interface ClusterOptions extends RedisOptions {
  /** Default 3. */
  primaries?: number;
  /** For each primary. Default 0. */
  replicas?: number;
}

export interface Cluster extends Deployment {
  slotOf(key: string): Promise<number>;
  /** Moves the slot of `key` as redis-cli does. `midway` runs when one key has moved and the rest have not. */
  moveSlot(key: string, target: RedisNode, midway?: () => Promise<void>): Promise<void>;
  /** Joins a new node: a primary with no slots, or a replica of `primary`. */
  addNode(primary?: RedisNode): Promise<RedisNode>;
  /** Waits until every node knows every other, sees no failure, and agrees on the slots. */
  settled(): Promise<void>;
}

type SlotRange = [first: number, last: number, primary: [host: string, port: number]];

export function startCluster({ primaries = 3, replicas = 0, ...options }: ClusterOptions = {}): Promise<Cluster> {
  return Site.build(options, async (site) => {
    // Without replicas nothing can take over, so a short timeout would only let a busy machine fail the cluster.
    const config = {
      "cluster-node-timeout": replicas > 0 ? 2000 : 15_000,
      "cluster-allow-replica-migration": "no",
      "repl-ping-replica-period": 1,
    };
    const startNode = (): Promise<RedisProcess> => site.startDataNode("cluster", config);
    const started = await Promise.all(Array.from({ length: primaries * (1 + replicas) }, startNode));
    const nodes = started as [RedisProcess, ...RedisProcess[]];

    for (const [index, node] of nodes.slice(0, primaries).entries()) {
      const boundary = (share: number): number => Math.round((share * SLOT_COUNT) / primaries);
      await node.command("CLUSTER", "ADDSLOTSRANGE", boundary(index), boundary(index + 1) - 1);
    }
    for (const [index, node] of nodes.entries()) await node.command("CLUSTER", "SET-CONFIG-EPOCH", index + 1);
    for (const [index, node] of nodes.entries()) await meet(node, nodes.slice(0, index));
    for (const [index, node] of nodes.slice(primaries).entries()) {
      await replicate(node, nodes[index % primaries] as RedisNode);
    }
    await settled(nodes);

    const anyNode = (): RedisNode => nodes.find((node) => node.running) ?? nodes[0];
    const slotOf = async (key: string): Promise<number> => Number(await anyNode().command("CLUSTER", "KEYSLOT", key));
    const primaryOf = async (key: string): Promise<RedisNode> => {
      const slot = await slotOf(key);
      const ranges = (await anyNode().command("CLUSTER", "SLOTS")) as SlotRange[];
      const port = ranges.find(([first, last]) => first <= slot && slot <= last)?.[2][1];
      const primary = nodes.find((node) => node.announcedPort === port);
      if (!primary) throw new Error(`no node serves slot ${slot}`);
      return primary;
    };

    return {
      url: site.url([nodes[0]]),
      nodes,
      slotOf,
      primaryOf,
      primaries: () => primariesAmong(nodes),
      settled: () => settled(nodes),
      stop: () => site.stop(),
      async addNode(primary) {
        const node = await startNode();
        await meet(node, nodes);
        nodes.push(node);
        if (primary) await replicate(node, primary);
        await settled(nodes);
        return node;
      },
      async moveSlot(key, target, midway) {
        const [slot, source] = await Promise.all([slotOf(key), primaryOf(key)]);
        if (source === target) return;
        const targetId = await idOf(target);
        await target.command("CLUSTER", "SETSLOT", slot, "IMPORTING", await idOf(source));
        await source.command("CLUSTER", "SETSLOT", slot, "MIGRATING", targetId);
        const login = options.password ? ["AUTH", options.password] : [];
        const moveKeys = async (count: number): Promise<boolean> => {
          const keys = (await source.command("CLUSTER", "GETKEYSINSLOT", slot, count)) as string[];
          if (keys.length === 0) return false;
          await source.command("MIGRATE", target.host, target.port, "", 0, 30_000, ...login, "KEYS", ...keys);
          return true;
        };
        await moveKeys(1);
        await midway?.();
        while (await moveKeys(10));
        for (const node of new Set([target, source, ...(await primariesAmong(nodes))])) {
          await node.command("CLUSTER", "SETSLOT", slot, "NODE", targetId);
        }
      },
    };
  });
}

async function idOf(node: RedisNode): Promise<string> {
  return String(await node.command("CLUSTER", "MYID"));
}

/** Introduces each pair in both directions, which is quicker than gossip. */
async function meet(node: RedisProcess, others: readonly RedisProcess[]): Promise<void> {
  for (const other of others) {
    await node.command("CLUSTER", "MEET", other.host, other.port, other.busPort);
    await other.command("CLUSTER", "MEET", node.host, node.port, node.busPort);
  }
}

async function replicate(node: RedisNode, primary: RedisNode): Promise<void> {
  const id = await idOf(primary);
  await eventually(() => node.command("CLUSTER", "REPLICATE", id));
}

async function settled(nodes: readonly RedisNode[]): Promise<void> {
  const agree = async (): Promise<boolean> => {
    const views = new Set<string>();
    for (const node of nodes) {
      if (parseInfo(await node.command("CLUSTER", "INFO")).cluster_state !== "ok") return false;
      const table = String(await node.command("CLUSTER", "NODES"));
      const rows = table.trim().split("\n");
      if (rows.length !== nodes.length || /fail|handshake/.test(table)) return false;
      const fields = rows.map((row) => row.split(" "));
      views.add(String(fields.map(([id, , , primary, ...rest]) => [id, primary, ...rest.slice(4)]).sort()));
    }
    return views.size === 1 && replicasOnline(nodes, nodes.length - (await primariesAmong(nodes)).length);
  };
  await eventually(agree, { timeoutMs: 50_000, intervalMs: 50 });
}
