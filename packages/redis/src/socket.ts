import { connect, isIP, type Socket } from "node:net";
import { connect as connectSecurely, TLSSocket } from "node:tls";
import { AbstractConnector, type RedisOptions } from "ioredis";
import { Chunker } from "./chunker.js";
import type { Endpoint, Target } from "./url.js";

export function openSocket(endpoint: Endpoint, { tls, seeds }: Target): Socket {
  const options = { ...endpoint, onread: new Chunker((chunk) => socket.emit("data", chunk)) };
  // Cluster and Sentinel name nodes by IP address, while certificates mostly carry the name in the URL.
  const servername = tls?.servername ?? [endpoint, ...seeds].find(({ host }) => !isIP(host))?.host;
  const socket: Socket = tls ? connectSecurely({ ...options, ...tls, servername }) : connect(options);
  return socket;
}

/** The options that have ioredis use the socket, instead of opening one. */
export function optionsFor(socket: Socket): Pick<RedisOptions, "Connector" | "tls"> & { socket: Socket } {
  // Of `tls`, ioredis reads only whether to wait for the handshake.
  return { socket, Connector: GivenSocket, tls: socket instanceof TLSSocket ? {} : undefined };
}

class GivenSocket extends AbstractConnector {
  constructor(options: unknown) {
    super(0);
    this.stream = (options as { socket: Socket }).socket;
  }

  connect(): Promise<Socket> {
    return Promise.resolve(this.stream as Socket);
  }
}
