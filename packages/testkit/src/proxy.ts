import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

/** A TCP relay on loopback that breaks its links on request. */
export interface FaultProxy {
  readonly port: number;
  readonly address: string;
  /** Closes every link now. */
  cut(): void;
  /** Lets the next request that contains `text` through, and closes its link in place of the reply. */
  cutBeforeReply(text?: string): Promise<void>;
  /** The links that are open now pass nothing more and never say so. New ones work. */
  halfOpen(): void;
  /** Holds back all bytes, of new links too, as a partition does, until `release`. */
  hold(): void;
  release(): void;
  stop(): Promise<void>;
}

interface Relay {
  client: Socket;
  server: Socket;
  silent: boolean;
  onReply?: () => void;
}

export async function startProxy(target: { host?: string; port: number }): Promise<FaultProxy> {
  const relays = new Set<Relay>();
  const traps: { text: string; sprung: () => void }[] = [];
  let holding = false;

  const close = (relay: Relay): void => {
    relays.delete(relay);
    relay.client.destroy();
    relay.server.destroy();
    relay.onReply?.();
  };

  const forward = (relay: Relay, from: Socket, to: Socket, inspect: (chunk: Buffer) => void): void => {
    from.on("data", (chunk: Buffer) => {
      inspect(chunk);
      if (!relay.silent && !to.destroyed && !to.write(chunk)) from.pause();
    });
    to.on("drain", () => holding || from.resume());
    from.on("error", () => {});
    from.on("close", () => {
      if (to.destroyed) close(relay);
      else if (!relay.silent) to.destroySoon();
    });
    if (holding) from.pause();
  };

  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: target.host ?? "127.0.0.1", port: target.port, noDelay: true });
    const relay: Relay = { client, server, silent: false };
    relays.add(relay);
    forward(relay, client, server, (request) => {
      if (!relay.silent && !relay.onReply && traps[0] && request.includes(traps[0].text)) {
        relay.onReply = traps.shift()?.sprung;
      }
    });
    forward(relay, server, client, () => relay.onReply && close(relay));
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = listener.address() as AddressInfo;
  const sockets = (): Socket[] => [...relays].flatMap((relay) => [relay.client, relay.server]);

  return {
    port,
    address: `127.0.0.1:${port}`,
    cut: () => relays.forEach(close),
    cutBeforeReply: (text = "") => new Promise((sprung) => traps.push({ text, sprung })),
    halfOpen() {
      for (const relay of relays) relay.silent = true;
    },
    hold() {
      holding = true;
      for (const socket of sockets()) socket.pause();
    },
    release() {
      holding = false;
      for (const socket of sockets()) socket.resume();
    },
    async stop() {
      relays.forEach(close);
      await new Promise((resolve) => listener.close(resolve));
    },
  };
}
