import { check, checkOptions, integer, type Rules, TEXT } from "./options.js";
import { type Publisher, publisherTo } from "./publisher.js";
import { errorFor } from "./sender.js";
import type { Transport } from "./transport.js";

/** Either `cron` or `everyMs`. */
export interface ScheduleOptions {
  /** Minute, hour, day, month and weekday, perhaps with seconds in front; or a name such as "@daily". */
  readonly cron?: string;
  /** The IANA zone of `cron`. Default UTC. */
  readonly timeZone?: string;
  /** From 100 ms to 366 days. */
  readonly everyMs?: number;
}

export interface Schedule extends ScheduleOptions {
  readonly name: string;
  readonly exchange: string;
  readonly routingKey: string;
  readonly nextAt: Date;
  /** "stuck" if no server carries it out, and "unroutable" if no queue would take a tick. */
  readonly state: "running" | "stuck" | "unroutable";
}

const RULES: Rules<ScheduleOptions> = { cron: TEXT, timeZone: TEXT, everyMs: integer(1) };

export function scheduling(transport: Transport, name: string, options: ScheduleOptions): Publisher {
  check("a schedule's name", name, TEXT);
  checkOptions("schedule", options, RULES);
  return publisherTo(async (message) => {
    const { exchange, routingKey } = message;
    if (exchange === "" && !(await transport.exists("queue", routingKey))) throw errorFor("unroutable", "", routingKey);
    await transport.schedules.set(name, options, message);
  });
}
