import { Admin } from "@warrenmq/admin";
import { Broker, DEFAULT_URL } from "@warrenmq/core";
import type { Command, Context } from "./command.js";
import { adviceFor, EXIT, exitCodeOf, Failure } from "./failure.js";
import { Printer, type PrintOptions, type Streams } from "./output/printer.js";

const DEFAULT_TIMEOUT_SECONDS = 60;

export type GlobalOptions = PrintOptions & {
  readonly url?: string;
  readonly vhost?: string;
  /** In seconds. */
  readonly timeout?: number;
};

/** Arranges for `stop` to be called when the user interrupts. */
export type OnInterrupt = (stop: () => void) => void;

/** Runs one command to its end or its timeout, closes what it opened, and gives the exit code. */
export async function execute(
  command: Command,
  args: readonly string[],
  options: GlobalOptions,
  streams: Streams,
  onInterrupt?: OnInterrupt,
): Promise<number> {
  const print = new Printer(streams, options);
  const timeoutMs = (options.timeout ?? DEFAULT_TIMEOUT_SECONDS) * 1000;
  const url = options.url ?? (process.env.WARREN_URL || DEFAULT_URL);
  const stopping = new AbortController();
  let opening: Promise<Broker> | undefined;
  const broker = (): Promise<Broker> => {
    // An unsafe Redis must still be open to inspection and to `set_durability`. Other writes to it are refused.
    const connectTimeoutMs = options.timeout === undefined ? undefined : timeoutMs;
    opening ??= Broker.open(url, { role: "tool", name: "mqctl", allowUnsafe: true, connectTimeoutMs });
    // A failure is not kept, so that a command can try again.
    return opening.catch((error: unknown) => {
      opening = undefined;
      throw error;
    });
  };
  const context: Context = {
    print,
    stdin: streams.stdin,
    options,
    url,
    vhost: options.vhost ?? "/",
    chosenVhost: options.vhost,
    timeoutMs,
    signal: stopping.signal,
    broker,
    admin: async () => new Admin(await broker()),
  };

  let timer: NodeJS.Timeout | undefined;
  const timedOut = new Promise<never>((_, reject) => {
    const failure = new Failure(
      EXIT.temporary,
      `Timed out after ${timeoutMs / 1000} seconds. Run \`mqctl doctor\`, or allow more with --timeout.`,
    );
    if (!command.interruptible) timer = setTimeout(reject, timeoutMs, failure);
    else if (options.timeout !== undefined) timer = setTimeout(() => stopping.abort(), timeoutMs);
  });
  if (command.interruptible) onInterrupt?.(() => stopping.abort());
  try {
    await Promise.race([command.run(context, ...args), timedOut]);
    return 0;
  } catch (error) {
    print.error((error as Error).message, adviceFor(error, command.usage.replace(/ .*/, "")));
    return exitCodeOf(error, command.exitCodes);
  } finally {
    clearTimeout(timer);
    stopping.abort();
    await (await opening?.catch(() => undefined))?.close();
  }
}
