import { writeFile } from "node:fs/promises";
import { connect as connectTcp } from "node:net";
import { delimiter, dirname, join, resolve } from "node:path";
import { finished } from "node:stream/promises";
import { freePort, type SlowDisk } from "@warrenmq/testkit";
import { connect } from "amqplib";
import { joinPeer, launchPeer, type RunningBroker } from "./broker.js";

async function versionAt(url: string): Promise<string> {
  const client = await connect(url);
  const { product, version } = client.connection.serverProperties;
  await client.close();
  return `${product} ${version}`;
}

/** Erlang's port mapper detaches itself, so it is told to end in its own protocol. */
async function stopPortMapper(port: number): Promise<void> {
  const KILL_REQUEST = Buffer.from([0, 1, 107]);
  await finished(connectTcp(port, "127.0.0.1").end(KILL_REQUEST).resume()).catch(() => {});
}

/** `source` is a URL or the rabbitmq-server program. It runs without management, whose statistics cost throughput. */
export async function startRabbitmq(source: string, disk: SlowDisk | undefined): Promise<RunningBroker> {
  if (source.includes("://")) return joinPeer(source, versionAt);
  const [port, distributionPort, mapperPort] = [await freePort(), await freePort(), await freePort()];
  const url = `amqp://127.0.0.1:${port}`;
  const isPath = source.includes("/");
  const program = isPath ? resolve(source) : source;

  const peer = await launchPeer({
    program,
    missing: `${source} was not found. Install RabbitMQ 4.2, or give its program or URL with --rabbitmq`,
    version: () => versionAt(url),
    async prepare(directory) {
      const config = join(directory, "rabbitmq.conf");
      await writeFile(config, `listeners.tcp.1 = 127.0.0.1:${port}\nlog.file.level = warning\n`);
      await writeFile(join(directory, "plugins"), "[rabbitmq_consistent_hash_exchange].\n");
      return {
        args: [],
        env: {
          ...disk?.env,
          // A self-contained installation keeps Erlang beside the program.
          PATH: isPath ? `${dirname(program)}${delimiter}${process.env.PATH}` : process.env.PATH,
          HOME: directory,
          LANG: "C.UTF-8",
          ERL_EPMD_ADDRESS: "127.0.0.1",
          ERL_EPMD_PORT: String(mapperPort),
          RABBITMQ_NODENAME: `bench${port}@localhost`,
          RABBITMQ_DIST_PORT: String(distributionPort),
          RABBITMQ_CONFIG_FILE: config,
          RABBITMQ_ENABLED_PLUGINS_FILE: join(directory, "plugins"),
          RABBITMQ_MNESIA_BASE: join(directory, "data"),
          RABBITMQ_LOG_BASE: join(directory, "log"),
          RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: "-kernel inet_dist_use_interface {127,0,0,1}",
        },
      };
    },
  }).catch(async (error: unknown) => {
    await stopPortMapper(mapperPort);
    throw error;
  });
  return { ...peer, url, disk, stop: () => peer.stop().then(() => stopPortMapper(mapperPort)) };
}
