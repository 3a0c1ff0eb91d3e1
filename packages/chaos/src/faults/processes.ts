import { setTimeout as sleep } from "node:timers/promises";
import { MEGABYTE, residentBytes } from "../memory.js";
import type { Fault } from "./fault.js";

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
];
