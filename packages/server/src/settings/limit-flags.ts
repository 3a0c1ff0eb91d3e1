import { type GatewayLimits, LIMITS } from "@warrenmq/amqp-gateway";
import type { Option } from "commander";
import { formatSize, integer, option, size } from "./options.js";

/** `maxMessageBytes` is `--max-message-bytes`. */
export function limitOptions(): Option[] {
  return Object.entries(LIMITS).map(([name, { description, unit, default: byDefault, least, most }]) => {
    const flag = `--${name.replace(/[A-Z]/g, "-$&").toLowerCase()} <${unit}>`;
    return unit === "size"
      ? option(flag, description, size(least, most)).default(byDefault, formatSize(byDefault))
      : option(flag, description, integer(least, most)).default(byDefault);
  });
}

export function readLimits(flags: GatewayLimits): GatewayLimits {
  const names = Object.keys(LIMITS) as (keyof GatewayLimits)[];
  return Object.fromEntries(names.map((name) => [name, flags[name]])) as GatewayLimits;
}
