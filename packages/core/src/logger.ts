type LogMethod = (facts: object, message: string) => void;

/** The part of pino's interface that Warren uses. `console` fits too. */
export interface Logger {
  info: LogMethod;
  warn: LogMethod;
  error: LogMethod;
}

export const silentLogger: Logger = { info() {}, warn() {}, error() {} };
