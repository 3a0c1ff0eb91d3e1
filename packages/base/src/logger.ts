import { hasCode } from "./errors.js";

type LogMethod = (facts: object, message: string) => void;

/** The part of pino's interface that Warren uses. `console` fits too. */
export interface Logger {
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

export const silentLogger: Logger = { info() {}, warn() {}, error() {} };

/** A rejection handler for background work, which simply stops when its connection is closed. */
export function warnUnlessClosed(logger: Logger, message: string): (error: unknown) => void {
  return (error) => {
    if (!hasCode(error, "closed")) logger.warn({ err: error }, message);
  };
}
