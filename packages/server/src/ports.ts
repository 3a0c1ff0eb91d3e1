import { once } from "node:events";
import { type AddressInfo, createServer, isIPv6 } from "node:net";
import { WarrenError } from "@warrenmq/base";

export const hostAndPort = (host: string, port: number): string => `${isIPv6(host) ? `[${host}]` : host}:${port}`;

export function portTaken(flag: string, host: string, port: number): WarrenError {
  return new WarrenError(
    "resource_locked",
    `port ${port} on ${host} is already in use. Stop the program that has it, or choose another with ${flag}`,
  );
}

/** Waits for a listener to start. If the system refuses its address, the error names the flag to change. */
export async function listening<T>(flag: string, host: string, port: number, starting: Promise<T>): Promise<T> {
  try {
    return await starting;
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code === "EADDRINUSE") throw portTaken(flag, host, port);
    if (syscall !== "listen" && syscall !== "bind" && syscall !== "getaddrinfo") throw error;
    throw new WarrenError(
      "invalid_argument",
      `cannot listen on ${hostAndPort(host, port)} (${(error as Error).message}). Check --host and ${flag}`,
    );
  }
}

/** Redis reads port 0 as "no TCP", so a free one is found for it. */
export async function freePort(host: string): Promise<number> {
  const probe = createServer().listen(0, host);
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}
