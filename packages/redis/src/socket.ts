import { connect, isIP, type OnReadOpts, type Socket } from "node:net";
import { connect as connectSecurely } from "node:tls";
import type { Endpoint, Target } from "./url.js";

export function openSocket(endpoint: Endpoint, { tls, seeds }: Target, onread?: OnReadOpts): Socket {
  const options = { ...endpoint, onread };
  // Cluster and Sentinel name nodes by IP address, while certificates mostly carry the name in the URL.
  const servername = tls?.servername ?? [endpoint, ...seeds].find(({ host }) => !isIP(host))?.host;
  const socket = tls ? connectSecurely({ ...options, ...tls, servername }) : connect(options);
  return socket.setNoDelay().setKeepAlive(true, 30_000);
}
