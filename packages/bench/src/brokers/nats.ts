import { resolve } from "node:path";
import { connect } from "@nats-io/transport-node";
import { freePort } from "@warrenmq/testkit";
import { joinPeer, launchPeer, type RunningBroker } from "./broker.js";

async function versionAt(url: string): Promise<string> {
  const connection = await connect({ servers: url });
  const version = `NATS ${connection.info?.version}`;
  await connection.close();
  return version;
}

/** `source` is a URL or the nats-server program. */
export async function startNats(source: string): Promise<RunningBroker> {
  if (source.includes("://")) return joinPeer(source, versionAt);
  const port = await freePort();
  const url = `nats://127.0.0.1:${port}`;
  const peer = await launchPeer({
    program: source.includes("/") ? resolve(source) : source,
    missing: `${source} was not found. Install it, or give its program or URL with --nats`,
    version: () => versionAt(url),
    prepare: async (directory) => ({
      args: ["--jetstream", "--store_dir", directory, "--addr", "127.0.0.1", "--port", String(port)],
    }),
  });
  return { ...peer, url };
}
