import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";

const GREETING_BYTES = 1024;

/**
 * A TCP relay on loopback that breaks its links on request. `greeting` picks the links whose client said that text
 * early on, such as "REPLCONF" for replicas; without it, all are meant.
 */
export interface FaultProxy {
  readonly port: number;
  readonly address: string;
  /** Closes the links now. */
  cut(greeting?: string): void;
  /** Lets the next request that contains `text` through, and closes its link in place of the reply. */
  cutBeforeReply(text?: string): Promise<void>;
  /** The links that are open now pass nothing more and never say so. New ones work. */
  halfOpen(greeting?: string): void;
  /** Holds back all bytes, of new links too, as a partition does, until `release`. */
  hold(greeting?: string): void;
  /** Lets held bytes go, forgets cuts that have not happened, and closes half-open links as keepalives would. */
  release(): void;
  stop(): Promise<void>;
}

interface Relay {
  client: Socket;
  server: Socket;
  greeting: string;
  silent: boolean;
  onReply?: () => void;
}

export async function startProxy(target: { host?: string; port: number }): Promise<FaultProxy> {
  const relays = new Set<Relay>();
  const traps: { text: string; sprung: () => void }[] = [];
  let held: string | undefined;
  const isHeld = (relay: Relay): boolean => held !== undefined && relay.greeting.includes(held);
  const pick = (greeting = ""): Relay[] => [...relays].filter((relay) => relay.greeting.includes(greeting));

  const close = (relay: Relay): void => {
    relays.delete(relay);
    relay.client.destroy();
    relay.server.destroy();
    relay.onReply?.();
  };

  const forward = (relay: Relay, from: Socket, to: Socket, inspect: (chunk: Buffer) => void): void => {
    from.on("data", (chunk: Buffer) => {
      if (isHeld(relay)) {
        from.pause().unshift(chunk);
        return;
      }
      inspect(chunk);
      if (!relay.silent && !to.destroyed && !to.write(chunk)) from.pause();
    });
    to.on("drain", () => from.resume());
    from.on("error", () => {});
    from.on("close", () => {
      if (to.destroyed) close(relay);
      else if (!relay.silent) to.destroySoon();
    });
  };

  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: target.host ?? "127.0.0.1", port: target.port, noDelay: true });
    const relay: Relay = { client, server, greeting: "", silent: false };
    relays.add(relay);
    forward(relay, client, server, (request) => {
      if (relay.greeting.length < GREETING_BYTES) relay.greeting += request.toString("latin1", 0, GREETING_BYTES);
      if (!relay.silent && !relay.onReply && traps[0] && request.includes(traps[0].text)) {
        relay.onReply = traps.shift()?.sprung;
      }
    });
    forward(relay, server, client, () => relay.onReply && close(relay));
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = listener.address() as AddressInfo;

  return {
    port,
    address: `127.0.0.1:${port}`,
    cut: (greeting) => pick(greeting).forEach(close),
    cutBeforeReply: (text = "") => new Promise((sprung) => traps.push({ text, sprung })),
    halfOpen(greeting) {
      for (const relay of pick(greeting)) relay.silent = true;
    },
    hold(greeting = "") {
      held = greeting;
    },
    release() {
      held = undefined;
      traps.length = 0;
      for (const relay of pick()) {
        if (relay.silent) close(relay);
        relay.client.resume();
        relay.server.resume();
      }
    },
    async stop() {
      relays.forEach(close);
      await new Promise((resolve) => listener.close(resolve));
    },
  };
}
