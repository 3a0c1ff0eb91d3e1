import { startContainer } from "./container.js";
import { binaryOf, type Deployment, type RedisOptions, Site } from "./site.js";

/** One Redis with fsync on. Where no redis-server is installed, it runs in a container. */
export async function startRedis(options: RedisOptions = {}): Promise<Deployment> {
  try {
    return await Site.build(options, async (site) => {
      const node = await site.startDataNode("data");
      return {
        url: site.url([node]),
        nodes: [node],
        primaries: async () => [node],
        primaryOf: async () => node,
        stop: () => site.stop(),
      };
    });
  } catch (error) {
    const { code, path } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" && path === "redis-server" && binaryOf(options) === path) return startContainer(options);
    throw error;
  }
}
