import { startCluster } from "./cluster.js";
import { startRedis } from "./single.js";
import type { Deployment, RedisOptions } from "./site.js";

/** For `describe.each(deployments)("on $name", ({ start }) => ...)`. */
export const deployments: { name: string; start: (options?: RedisOptions) => Promise<Deployment> }[] = [
  { name: "one node", start: startRedis },
  { name: "cluster", start: startCluster },
];
