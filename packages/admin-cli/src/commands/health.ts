import { setTimeout as sleep } from "node:timers/promises";
import { examine, type Finding, findOutages, type ProcessRow } from "@warrenmq/admin";
import { hasCode, VERSION } from "@warrenmq/base";
import { Schedules } from "@warrenmq/bullmq";
import type { NodeReport } from "@warrenmq/redis";
import { type Command, type Context, command } from "../command.js";
import { EXIT, Failure } from "../failure.js";
import { mebibytes } from "../output/text.js";
import { describeDurability, setDurability } from "./durability.js";

const STARTUP_POLL_MS = 100;
const DEPLOYMENTS = { single: "one node", sentinel: "Sentinel", cluster: "Cluster" } as const;

function section(title: string, lines: readonly string[]): string[] {
  return ["", title, "", ...(lines.length > 0 ? lines : ["(none)"])];
}

function describeNode(node: NodeReport, isCluster: boolean): string[] {
  if (node.error !== undefined) return [`${node.address}: down (${node.error})`];
  const limit = node.maxMemoryBytes > 0 ? `of ${mebibytes(node.maxMemoryBytes)}` : "and no maxmemory";
  const slots = isCluster ? `, slots ${node.slots.map((range) => range.join("-")).join(" ")}` : "";
  return [
    `${node.address}: ${node.server} ${node.version}, up ${node.uptimeSeconds} s, ` +
      `${mebibytes(node.usedMemoryBytes)} used ${limit}${slots}`,
    ...node.replicas.map((replica) => `  replica ${replica.address}: ${replica.inSync ? "in sync" : "not in sync"}`),
  ];
}

async function requireNoOutage({ url }: Context): Promise<void> {
  const outages = await findOutages(url);
  if (outages.length > 0) throw new Failure(EXIT.unavailable, outages.map(describeProblem).join(" "));
}

function describeProblem({ detail, remedy }: Finding): string {
  return `${detail}. ${remedy}`;
}

async function printStatus(context: Context, banner: string): Promise<void> {
  const { print } = context;
  print.banner(banner);
  await requireNoOutage(context);
  const admin = await context.admin();
  const [status, processes] = await Promise.all([admin.status(), admin.processes()]);
  const named = (role: ProcessRow["role"]): string[] =>
    processes.filter((row) => row.role === role).map((row) => `${row.node} (${row.name})`);
  const problems = examine(status).filter((finding) => finding.level === "problem");
  print.result(
    { ...status, alarms: problems, processes },
    `Warren version: ${status.version}`,
    `Redis: ${DEPLOYMENTS[status.deployment]}`,
    `Durability: ${describeDurability(status.durability)}`,
    `Virtual hosts: ${status.totals.vhosts}`,
    `Users: ${status.totals.users}`,
    ...section(
      "Redis primaries",
      status.nodes.flatMap((node) => describeNode(node, status.deployment === "cluster")),
    ),
    ...section("Servers", named("server")),
    ...section("Workers", named("worker")),
    ...section("Alarms", problems.map(describeProblem)),
  );
}

async function isServing({ admin }: Context): Promise<boolean> {
  try {
    const [processes, nodes] = [await (await admin()).processes(), await (await admin()).clients.nodes()];
    return processes.some(({ role, node }) => role === "server" && nodes.includes(node));
  } catch (error) {
    if (hasCode(error, "unavailable")) return false;
    throw error;
  }
}

export const healthCommands: readonly Command[] = [
  command({
    usage: "status",
    summary: "Show Redis's nodes, Warren's processes and any alarms",
    run: (context) => printStatus(context, "Status of Warren ..."),
  }),
  command({
    usage: "cluster_status",
    summary: "The same as status, since every node is asked",
    run: (context) => printStatus(context, "Cluster status of Warren ..."),
  }),
  command({
    usage: "doctor",
    summary: "Check persistence, eviction, memory and replicas, and print each remedy",
    details: "It exits with 78 if it finds a problem, and with 0 if it has only warnings.",
    async run({ print, admin, broker, url }) {
      const outages = await findOutages(url);
      const findings = outages.length > 0 ? outages : await (await admin()).doctor();
      if (outages.length === 0) findings.push(...(await new Schedules(await broker()).examine()));
      const lines = findings.flatMap(({ level, check, detail, remedy }) => [
        `${level.padEnd(8)} ${check.padEnd(12)} ${detail}`,
        ...(remedy ? [`${"".padEnd(21)} ${remedy}`] : []),
      ]);
      print.result(findings, ...lines);
      const problems = findings.filter((finding) => finding.level === "problem");
      if (problems.length > 0) throw new Failure(EXIT.config, `Problems found: ${problems.length}`);
    },
  }),
  setDurability,
  command({
    usage: "ping",
    summary: "Succeed if every Redis primary answers",
    async run(context) {
      await requireNoOutage(context);
      context.print.result({ result: "ok" }, "Ping succeeded");
    },
  }),
  command({
    usage: "await_startup",
    summary: "Wait until a warren server takes connections",
    async run(context) {
      while (!(await isServing(context))) await sleep(STARTUP_POLL_MS, undefined, { signal: context.signal });
    },
  }),
  command({
    usage: "version",
    summary: "Print mqctl's version",
    run: async ({ print }) => print.result({ version: VERSION }, VERSION),
  }),
];
