import { type Durability, fewestReplicas, levelOf, type RedisClient } from "@warrenmq/redis";
import { command, option } from "../command.js";
import { EXIT, Failure } from "../failure.js";
import { integer } from "../input.js";

const LEVELS = ["strict", "replicated", "relaxed"];

export function describeDurability(durability: Durability): string {
  const { minReplicas } = durability;
  return `${levelOf(durability)}${minReplicas === undefined ? "" : `, at least ${minReplicas} replicas`}`;
}

function change(current: Durability, level: string, minimum: number | "default" | undefined): Durability {
  // The minimum that `replicated` brought leaves with it.
  const kept = levelOf(current) === "replicated" && current.minReplicas === 1 ? undefined : current.minReplicas;
  const minReplicas = minimum === "default" ? undefined : (minimum ?? kept);
  if (level !== "replicated") return { strict: level === "strict", minReplicas };
  if (minimum === 0) throw new Failure(EXIT.usage, "replicated needs at least one replica. With none, choose relaxed.");
  // Warren 0.1.0 reads this as relaxed, and waits for replicas only because the minimum is spelled out.
  return { strict: false, replicated: true, minReplicas: minReplicas || 1 };
}

/** The setting is itself a write that waits for them, and every write after it would too. */
async function requireReplicas(redis: RedisClient, durability: Durability): Promise<void> {
  const fewest = fewestReplicas(durability, redis.kind);
  for (const { address, replicas } of await redis.describeNodes()) {
    const inSync = replicas.filter((replica) => replica.inSync).length;
    if (inSync >= fewest) continue;
    const shortfall = `Redis at ${address} has ${inSync} replicas in sync, and replicated needs ${fewest}`;
    throw new Failure(EXIT.config, `${shortfall}. Add a replica first.`);
  }
}

export const setDurability = command<{ minReplicas?: number | "default" }>({
  usage: "set_durability [mode]",
  summary: "Choose strict, replicated or relaxed durability, or how many replicas must hold a write",
  details:
    "strict, the default, refuses a Redis that could lose confirmed messages. replicated asks nothing of the disk,\n" +
    "but has a replica hold each one, which suits a managed Redis. relaxed accepts any Redis.\n" +
    "What you leave out stays as it is.",
  options: [
    option(
      "--min-replicas <n>",
      'the fewest replicas, or "default": 1 under Sentinel or when replicated, else 0',
      (text) => (text === "default" ? text : integer(0)(text)),
    ),
  ],
  async run({ print, broker, options: { minReplicas } }, mode?: string) {
    if (mode === undefined ? minReplicas === undefined : !LEVELS.includes(mode)) {
      throw new Failure(EXIT.usage, "Give strict, replicated or relaxed, or --min-replicas.");
    }
    const opened = await broker();
    const current = opened.redis.durability;
    const durability = change(current, mode ?? levelOf(current), minReplicas);
    print.banner(`Setting durability to ${describeDurability(durability)} ...`);
    if (durability.replicated) await requireReplicas(opened.redis, durability);
    await opened.setDurability(durability);
  },
});
