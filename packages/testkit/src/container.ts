import { Redis } from "ioredis";
import { parseInfo, type RedisNode } from "./redis-node.js";
import { type Deployment, type RedisOptions, SAFE_CONFIG } from "./site.js";

function needsBinary(): never {
  throw new Error("this test needs redis-server on PATH: a container gives one plain Redis and takes no signals");
}

export async function startContainer(options: RedisOptions): Promise<Deployment> {
  if (options.tls || options.user || options.password || options.env || options.proxied) needsBinary();
  const { GenericContainer, Wait } = await import("testcontainers");
  const settings = Object.entries({ ...SAFE_CONFIG, save: "", ...options.config });
  const container = await new GenericContainer("redis:7.4-alpine")
    .withCommand(["redis-server", ...settings.flatMap(([name, value]) => [`--${name}`, String(value)])])
    .withExposedPorts(6379)
    .withWaitStrategy(Wait.forLogMessage("Ready to accept connections"))
    .start();
  const host = container.getHost();
  const port = container.getMappedPort(6379);
  const client = new Redis({ host, port, protocol: 2 });
  const node: RedisNode = {
    host,
    port,
    address: `${host}:${port}`,
    proxy: undefined,
    announcedPort: port,
    pid: undefined,
    running: true,
    command: (name, ...args) => client.call(name, ...args),
    info: async (section = "default") => parseInfo(await client.info(section)),
    kill: needsBinary,
    pause: needsBinary,
    resume: needsBinary,
    restart: needsBinary,
  };
  return {
    url: `redis://${node.address}`,
    nodes: [node],
    primaries: async () => [node],
    primaryOf: async () => node,
    async stop() {
      client.disconnect();
      await container.stop();
    },
  };
}
