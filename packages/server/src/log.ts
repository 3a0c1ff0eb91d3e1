import { type Logger, pino } from "pino";

/** JSON lines on standard output; a terminal gets the same records as readable text. */
export async function createLogger(level: string): Promise<Logger> {
  const destination = process.stdout.isTTY
    ? (await import("pino-pretty")).build({ sync: true, singleLine: true, ignore: "pid,hostname" })
    : undefined;
  return pino(
    { level, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    destination,
  );
}
