import { execFileSync, spawn, spawnSync } from "node:child_process";
import { cp, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { endProcess, eventually, freePort, killWithParent, startWarren } from "@warrenmq/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { httpClient } from "./client.js";

const EXAMPLE = join(import.meta.dirname, "../../../examples/monitoring");
/** CI installs it. `npm test` does not, since its package starts a server of its own. */
const hasPrometheus = spawnSync("promtool", ["--version"]).status === 0;

/** Those of RabbitMQ's Overview dashboard that have meaning here. */
const OVERVIEW_METRICS = [
  ..."build_info queues consumers connections channels global_publishers queue_messages_ready queue_messages_unacked".split(
    " ",
  ),
  ..."resident_memory_limit_bytes process_resident_memory_bytes disk_space_available_bytes message_size_bytes_sum".split(
    " ",
  ),
  ..."queues_declared queues_created queues_deleted channels_opened channels_closed connections_opened connections_closed"
    .split(" ")
    .map((name) => `${name}_total`),
  ...`received received_confirm confirmed routed unroutable_dropped unroutable_returned redelivered acknowledged get_empty
    delivered_consume_manual_ack delivered_consume_auto_ack delivered_get_manual_ack delivered_get_auto_ack`
    .split(/\s+/)
    .map((name) => `global_messages_${name}_total`),
];

describe.skipIf(!hasPrometheus)("with Prometheus", () => {
  let warren: Awaited<ReturnType<typeof startWarren>>;
  let api: ReturnType<typeof httpClient>;
  let directory: string;
  let prometheus: ReturnType<typeof spawn>;
  let address: string;

  const ask = async (path: string) => {
    const reply = await (await fetch(`http://${address}/api/v1/${path}`)).json();
    if (reply.status !== "success") throw new Error(`${decodeURIComponent(path)}: ${reply.error}`);
    return reply.data;
  };
  const valuesOf = async (query: string) =>
    (await ask(`query?query=${encodeURIComponent(query)}`)).result.map(({ value }) => Number(value[1]));

  beforeAll(async () => {
    warren = await startWarren();
    api = httpClient(warren.httpUrl);
    await api.put("/users/prometheus", { password: "secret", tags: "monitoring" });
    await api.put("/queues/%2F/dead", {});
    const deadLettering = { "x-max-length": 1, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead" };
    await api.put("/queues/%2F/work", { arguments: deadLettering });

    directory = await mkdtemp(join(tmpdir(), "warren-test-"));
    await cp(EXAMPLE, directory, { recursive: true });
    const example = await readFile(join(EXAMPLE, "prometheus.yml"), "utf8");
    const config = example.replace("127.0.0.1:15672", new URL(warren.httpUrl).host).replace("15s", "1s");
    await writeFile(join(directory, "prometheus.yml"), `global: { evaluation_interval: 1s }\n${config}`);
    await writeFile(join(directory, "warren.password"), "secret");
    address = `127.0.0.1:${await freePort()}`;
    const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
    prometheus = spawn("prometheus", flags, { cwd: directory, stdio: "ignore", detached: true });
    killWithParent(prometheus);

    const scraped = (query: string) =>
      eventually(async () => (await valuesOf(query)).length > 0, { timeoutMs: 25_000 });
    await scraped("rabbitmq_queues == 2");
    for (const payload of ["a", "b", "c"]) await api.publish("%2F", "work", payload);
    await api.publish("%2F", "nowhere", "d".repeat(101));
    await scraped(
      'rabbitmq_queue_messages_ready{queue="dead"} == 2 and on (job) rabbitmq_global_messages_received_total == 4',
    );
  });
  afterAll(async () => {
    if (prometheus) await endProcess(prometheus);
    await warren?.stop();
    await rm(directory, { recursive: true, force: true });
  });

  test("every query of the dashboard has an answer", async () => {
    const { panels } = JSON.parse(await readFile(join(EXAMPLE, "dashboard.json"), "utf8"));
    const answers = new Map<string, number[]>();
    for (const { title, targets } of panels) {
      for (const { expr } of targets) {
        const query = expr
          .replaceAll("$job", "warren")
          .replace(/\$(vhost|queue)/g, ".*")
          .replace("$__rate_interval", "1m");
        answers.set(title, await valuesOf(query));
        expect(answers.get(title), query).not.toEqual([]);
      }
    }
    expect([answers.get("Ready"), answers.get("Longest queues")]).toEqual([[3], [2, 1]]);
  });

  test("the metrics of RabbitMQ's Overview dashboard join on the cluster's name", async () => {
    const joined = (metric: string) =>
      valuesOf(
        `sum(rabbitmq_${metric} * on(instance, job) group_left(rabbitmq_cluster) rabbitmq_identity_info{rabbitmq_cluster="warren", namespace=""})`,
      );
    for (const metric of OVERVIEW_METRICS) expect(await joined(metric), metric).toHaveLength(1);
    expect(await joined("global_messages_unroutable_dropped_total")).toEqual([1]);
    expect(await valuesOf("sort(rabbitmq_message_size_bytes_bucket)")).toEqual([3, 4, 4, 4, 4, 4, 4, 4, 4]);
  });

  test("the rules read metrics that exist, and only the dead letters raise an alert", async () => {
    const [{ rules }] = (await ask("rules")).groups;
    const metrics = new Set<string>(rules.flatMap(({ query }) => query.match(/\b(warren|rabbitmq)_\w+/g)));
    for (const metric of metrics) expect(await valuesOf(metric), metric).not.toEqual([]);
    await eventually(async () => {
      const firing = (await ask("alerts")).alerts.filter(({ state }) => state === "firing");
      expect(firing).toMatchObject([{ labels: { alertname: "WarrenDeadLetters", queue: "work" } }]);
    });
  });

  test("each rule fires on its trouble, and not on what only looks like it", () => {
    const output = execFileSync("promtool", ["test", "rules", "alerts.test.yml"], {
      cwd: import.meta.dirname,
      encoding: "utf8",
    });
    expect(output).toContain("SUCCESS");
  });
});
