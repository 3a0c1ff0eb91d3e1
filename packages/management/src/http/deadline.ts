import { WarrenError } from "@warrenmq/base";

/** The broker rides out an outage for longer than an HTTP client waits. This is for reads, which are safe to abandon. */
export async function within<Result>(timeoutMs: number, read: Promise<Result>): Promise<Result> {
  let timer: NodeJS.Timeout | undefined;
  const timeout = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () => reject(new WarrenError("timeout", `Redis has not answered within ${timeoutMs / 1000} s.`)),
      timeoutMs,
    );
  });
  try {
    return await Promise.race([read, timeout]);
  } finally {
    clearTimeout(timer);
  }
}
