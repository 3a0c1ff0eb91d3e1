import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "@warrenmq/testkit";
import { MEGABYTE, residentBytes } from "../memory.js";
import type { Fault } from "./fault.js";

/** How far below its watermark a Redis that is to be filled starts. */
const ROOM_BYTES = 5 * MEGABYTE;
const MAX_SERVER_GROWTH_BYTES = 200 * MEGABYTE;

function restartServer(name: string, signal: "SIGKILL" | "SIGTERM"): Fault {
  return {
    name,
    async inject({ cast, random, episode, resumed }) {
      const clients = await cast.restartServer(random.between(0, cast.servers.length - 1), signal);
      episode.victims.push(...clients.map(({ id }) => id));
      await resumed();
    },
  };
}

/** Faults of Warren's own processes and its clients. */
export const PROCESS_FAULTS: readonly Fault[] = [
  {
    name: "kill a worker",
    async inject({ cast, random, episode, resumed }) {
      const worker = random.pick(cast.actors("consumer"));
      episode.victims.push(worker.id);
      // Frozen first, so that it dies with its hands full.
      worker.child.kill("SIGSTOP");
      await sleep(random.between(0, 200));
      await cast.replace(worker);
      await resumed();
    },
  },
  {
    name: "kill a publisher",
    async inject({ cast, random, resumed }) {
      await cast.replace(random.pick(cast.actors("publisher")));
      await resumed();
    },
  },
  {
    name: "freeze a worker",
    async inject({ cast, random, resumed }) {
      const { child } = random.pick(cast.actors("consumer"));
      child.kill("SIGSTOP");
      await sleep(random.between(1000, 4000));
      child.kill("SIGCONT");
      await resumed();
    },
  },
  restartServer("kill a server", "SIGKILL"),
  restartServer("stop a server", "SIGTERM"),
  {
    name: "freeze a server",
    async inject({ cast, random, resumed }) {
      const { pid } = random.pick(cast.servers);
      process.kill(pid, "SIGSTOP");
      await sleep(random.between(1000, 4000));
      process.kill(pid, "SIGCONT");
      await resumed();
    },
  },
  {
    name: "deaf consumer and flooding publisher",
    async inject({ cast, random, resumed }) {
      const server = random.between(0, cast.servers.length - 1);
      const pid = cast.servers[server]?.pid;
      const before = await residentBytes(pid);
      const glutton = await cast.add({ role: "glutton", protocol: "amqp", server });
      await sleep(3000);
      await resumed();
      const growth = (await residentBytes(pid)) - before;
      if (growth > MAX_SERVER_GROWTH_BYTES) cast.incidents.push(`a server grew by ${Math.round(growth / MEGABYTE)} MB`);
      await cast.kill(glutton);
    },
  },
  {
    name: "fill Redis",
    async inject({ redis, cast, random, episode, resumed }) {
      const consumers = cast.actors("consumer");
      for (const { child } of consumers) child.kill("SIGSTOP");
      const primaries = await redis.primaries();
      for (const node of primaries) {
        const info = await node.info("memory");
        const used = Number(info.used_memory) - Number(info.mem_not_counted_for_evict);
        await node.command("CONFIG", "SET", "maxmemory", Math.round((used + ROOM_BYTES / primaries.length) / 0.8));
      }
      const isBlocked = async (): Promise<boolean> => {
        const before = cast.confirmed;
        await sleep(700);
        return cast.confirmed - before < 50;
      };
      await eventually(isBlocked, { timeoutMs: 30_000 }).catch(() =>
        cast.incidents.push("publishers were not blocked"),
      );

      // A consumer must be able to start on the full Redis.
      const replaced = random.pick(consumers);
      episode.victims.push(replaced.id);
      const newcomer = await cast.replace(replaced);
      await eventually(() => newcomer.progress.delivered > 0).catch(() =>
        cast.incidents.push("a new consumer got nothing from a full Redis"),
      );
      for (const { child } of consumers) child.kill("SIGCONT");
      await resumed();
      for (const node of primaries) await node.command("CONFIG", "SET", "maxmemory", 0);
    },
  },
];
