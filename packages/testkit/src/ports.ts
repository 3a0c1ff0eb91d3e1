import { randomInt } from "node:crypto";
import { createServer } from "node:net";

// Below the ephemeral range, so that no outgoing connection takes the port of a server that is being restarted.
const FIRST_PORT = 16_400;
const LAST_PORT = 32_700;

const handedOut = new Set<number>();

/** A loopback port that is free now and that this process has not been given before. */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(FIRST_PORT, LAST_PORT);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if (await canListen(port)) return port;
  }
}

function canListen(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    const server = createServer();
    server.once("error", () => resolve(false));
    server.listen(port, "127.0.0.1", () => server.close(() => resolve(true)));
  });
}
