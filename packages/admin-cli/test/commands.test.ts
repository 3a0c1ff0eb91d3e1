import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { reportClients } from "@warrenmq/admin";
import { Broker } from "@warrenmq/core";
import { deployments, eventually, freePort, startRedis } from "@warrenmq/testkit";
import { encodeProperties } from "@warrenmq/wire";
import { Subscription } from "@warrenmq/worker-sdk/subscription";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { mqctlFor } from "./mqctl.js";

const MAIN = fileURLToPath(new URL("../dist/bundle/main.js", import.meta.url));

describe.each(deployments)("mqctl on $name", ({ start }) => {
  let redis: Awaited<ReturnType<typeof start>>;
  let broker: Broker;
  const { run, ok, json } = mqctlFor(() => redis.url);
  beforeAll(async () => {
    redis = await start();
    broker = await Broker.open(redis.url);
  });
  afterAll(async () => {
    await broker.close();
    await redis.stop();
  });

  async function vhostWith(name: string, ...queues: string[]) {
    await ok("add_vhost", name);
    for (const queue of queues) await broker.vhost(name).queues.declare({ name: queue });
    return ["-p", name];
  }

  test("prints what rabbitmqctl prints", async () => {
    const script = [
      [["add_vhost", "shop"], 'Adding vhost "shop" ...'],
      [["-q", "add_user", "ann", "secret"]],
      [["set_user_tags", "ann", "monitoring", "x"], 'Setting tags for user "ann" to [monitoring, x] ...'],
      [["list_users"], "Listing users ...", "user\ttags", "ann\t[monitoring, x]"],
      [["set_permissions", "ann", "^a", "", ".*"], 'Setting permissions for user "ann" in vhost "shop" ...'],
      [["list_permissions", "-q"], "user\tconfigure\twrite\tread", "ann\t^a\t\t.*"],
      [["-q", "set_policy", "p", "^q", '{"max-length":5,"expires":90000}', "--priority", "-2"]],
      [["list_policies", "-s"], 'shop\tp\t^q\tall\t{"expires":90000,"max-length":5}\t-2'],
      [["-q", "declare_queue", "q", "--arguments", '{"x-message-ttl":900000}']],
      [["-q", "declare_binding", "amq.topic", "q", "a.#"]],
      [["publish", "amq.topic", "a.b", "hello"], "Message published"],
      [["list_queues"], "Timeout: 60.0 seconds ...", "Listing queues for vhost shop ...", "name\tmessages", "q\t1"],
      [["-s", "list_queues", "arguments,policy"], '[{"x-message-ttl",900000},{"x-queue-type","classic"}]\tp'],
      [["-s", "list_queues", "features"], '{"expires":90000,"max-length":5,"message-ttl":900000}'],
      [["-s", "list_bindings"], "\texchange\tq\tqueue\tq\t[]", "amq.topic\texchange\tq\tqueue\ta.#\t[]"],
      [["list_consumers"], "Listing consumers in vhost shop ..."],
      [
        ["list_queues", "name", "arguments", "--formatter", "json"],
        "[",
        '{"name":"q","arguments":[["x-message-ttl","long",900000],["x-queue-type","longstr","classic"]]}',
        "]",
      ],
      [
        ["list_policies", "--formatter", "csv", "-s"],
        '"shop","p","^q","all","{""expires"":90000,""max-length"":5}","-2"',
      ],
      [["-q", "set_operator_policy", "o", "^q", '{"max-length":3}']],
      [["list_operator_policies", "-s"], 'shop\to\t^q\tall\t{"max-length":3}\t0'],
      [["-s", "list_queues", "operator_policy"], "o"],
      [["clear_operator_policy", "o"], 'Clearing operator policy "o" on vhost "shop" ...'],
      [["set_cluster_name", "eu"], "Setting cluster name to eu ..."],
      [["-q", "set_global_parameter", "note", "[1, 2]"]],
      [["-s", "list_global_parameters"], 'cluster_name\t"eu"', "note\t[1,2]"],
      [["-q", "clear_global_parameter", "note"]],
      [["-q", "set_vhost_limits", '{"max-queues":5}']],
      [["list_vhost_limits"], 'Listing limits for vhost "shop" ...', '{"max-queues":5}'],
      [
        ["delete_queue", "q"],
        "Deleting queue 'q' on vhost 'shop' ...",
        "Queue was successfully deleted with 1 ready messages",
      ],
      [["authenticate_user", "ann", "secret"], 'Authenticating user "ann" ...', "Success"],
      [["ping"], "Ping succeeded"],
    ];
    for (const [args, ...lines] of script) {
      expect(await ok(...args, "-p", "shop")).toBe(lines.map((line) => `${line}\n`).join(""));
    }
  });

  test("exits as rabbitmqctl does", async () => {
    const p = await vhostWith("codes", "full");
    await ok(...p, "publish", "", "full", "x");
    await ok("add_user", "bob", "");
    for (const [code, ...args] of [
      [0, "add_vhost", "codes"],
      [0, "delete_user", "nobody"],
      [0, "list_queues", "-p", "nowhere"],
      [64, "list_queus"],
      [64, "list_queues", "nme"],
      [64, "delete_queue", "none"],
      [64, "declare_queue", "q", "--arguments", "{"],
      [65, "purge_queue", "none"],
      [65, "delete_vhost", "nowhere"],
      [65, "authenticate_user", "bob", ""],
      [65, "publish", "amq.direct", "unbound", "x"],
      [67, "set_permissions", "nobody", "", "", ""],
      [69, "set_permissions", "bob", "", "", "", "-p", "nowhere"],
      [69, "set_policy", "p", "", '{"ha-mode":"all"}'],
      [69, "clear_policy", "none"],
      [69, "set_operator_policy", "o", "", '{"dead-letter-exchange":"x"}'],
      [69, "clear_global_parameter", "none"],
      [0, "enable_vhost_protection_from_deletion", "codes"],
      [69, "delete_vhost", "codes"],
      [0, "disable_vhost_protection_from_deletion", "codes"],
      [69, "delete_queue", "full", "--if-empty", ...p],
      [70, "add_user", "bob", ""],
    ]) {
      expect((await run(args)).code, args.join(" ")).toBe(code);
    }
  });

  test("names stay text in terminals and spreadsheets", async () => {
    const names = ["=1+1", "a\tb\u001b[2J\u009b\u202e", "发货"];
    const p = await vhostWith("text", ...names);
    const escaped = "a\\tb\\u001b[2J\\u009b\\u202e";
    const list = (formatter) => ok(...p, "-s", "list_queues", "name", "--formatter", formatter);
    expect(await list("table")).toBe(`=1+1\n${escaped}\n发货\n`);
    expect(await list("csv")).toBe(`"'=1+1"\n"${escaped}"\n"发货"\n`);
    expect(await list("json")).toContain(escaped);
    expect(JSON.parse(await list("json")).map((row) => row.name)).toEqual(names);
    expect(await list("pretty_table")).toContain(`│ 发货${" ".repeat(escaped.length - 4)} │`);
    expect((await run([...p, "purge_queue", "\u001b]0;x"])).err).toContain("'\\u001b]0;x'");
  });

  test("peeks at, removes, moves and purges messages", async () => {
    const p = await vhostWith("moves", "from", "to");
    const bodies = async (queue) => (await json(...p, "peek_messages", queue)).map((row) => row.payload);
    for (const body of ["één", "two", "three"]) await ok(...p, "publish", "", "from", body, "--headers", '{"n":1}');
    await run([...p, "publish", "", "from"], Buffer.from([0xff, 0]));
    const [first, second, , binary] = await json(...p, "peek_messages", "from", "--truncate", "3");
    expect(first).toMatchObject({
      payload: "é",
      payload_bytes: 5,
      properties: { delivery_mode: 2, headers: { n: 1 } },
    });
    expect(binary).toMatchObject({ payload: "/wA=", payload_encoding: "base64" });

    await ok(...p, "remove_message", "from", second.ref);
    expect(await ok(...p, "-q", "move_messages", "from", "to", "--limit", "2")).toBe("Moved 2 messages\n");
    expect([await bodies("from"), await bodies("to")]).toEqual([["/wA="], ["één", "three"]]);
    expect(await json(...p, "purge_queue", "to")).toEqual({ messages: 2 });
  });

  test("an interrupted move loses and doubles nothing", async () => {
    const p = await vhostWith("stop", "from", "to");
    const publisher = broker.vhost("stop").publisher();
    const message = { exchange: "", routingKey: "from", properties: encodeProperties({}), body: Buffer.from("x") };
    await Promise.all(Array.from({ length: 3000 }, () => publisher.send(message)));
    const counts = async () => (await json(...p, "list_queues")).map((row) => row.messages);

    expect((await run([...p, "move_messages", "from", "to"], "", (stop) => stop())).code).toBe(75);
    const [left, moved] = await counts();
    expect([left > 0, left + moved]).toEqual([true, 3000]);
    await ok(...p, "move_messages", "from", "to");
    expect(await counts()).toEqual([0, 3000]);
  });

  test("counts, lists and cancels delayed messages", async () => {
    const p = await vhostWith("later", "q");
    await ok(...p, "publish", "", "q", "far", "--delay", "900000");
    await ok(...p, "publish", "", "q", "near", "--delay", "600000");
    const delayed = await json(...p, "list_delayed", "q");
    expect(delayed.map((row) => row.payload)).toEqual(["near", "far"]);
    await ok(...p, "cancel_delayed", "q", delayed[0].ref);
    expect(await ok(...p, "-s", "list_queues", "messages", "messages_delayed")).toBe("0\t1\n");
  });

  test("pauses a queue, lists its consumer and replays its dead letters", async () => {
    const p = await vhostWith("work", "jobs", "dead");
    await ok(...p, "set_policy", "dlx", "^jobs$", '{"dead-letter-exchange":"","dead-letter-routing-key":"dead"}');
    await ok(...p, "pause_queue", "jobs");
    await ok(...p, "declare_binding", "amq.direct", "jobs", "job.new");
    await ok(...p, "publish", "amq.direct", "job.new", "job");
    const subscription = await Subscription.open(broker.vhost("work"), {
      queue: "jobs",
      prefetch: 7,
      labels: { channel: "c", consumerTag: "t" },
      sink: {
        deliver(delivery) {
          subscription.settle(delivery, { verdict: "reject" });
          return true;
        },
        ended() {},
      },
    });
    subscription.resume();
    const state = () => ok(...p, "-s", "list_queues", "name", "state", "messages_ready");
    expect(await ok(...p, "-s", "list_consumers")).toBe("jobs\tc\tt\ttrue\t7\ttrue\t[]\n");
    expect(await state()).toBe("dead\trunning\t0\njobs\tpaused\t1\n");

    await ok(...p, "resume_queue", "jobs");
    await eventually(async () => expect(await state()).toBe("dead\trunning\t1\njobs\trunning\t0\n"));
    await subscription.close();
    await ok(...p, "replay_dead_letters", "dead");
    expect(await state()).toBe("dead\trunning\t0\njobs\trunning\t1\n");
    expect(await json(...p, "peek_messages", "jobs")).toMatchObject([
      { exchange: "amq.direct", routing_key: "job.new" },
    ]);

    const forged = { "x-death": [{ queue: "jobs" }] };
    await ok(...p, "publish", "", "dead", "forged", "--headers", JSON.stringify(forged));
    await ok(...p, "replay_dead_letters", "dead");
    expect(await state()).toBe("dead\trunning\t1\njobs\trunning\t1\n");
  });

  test("lists and closes the connections of another process", async () => {
    const closed = [];
    const row = {
      name: "c1",
      vhost: "/",
      user: "u",
      peer_host: "h",
      peer_port: 1,
      state: "running",
      client_properties: {},
    };
    const stop = reportClients(broker, {
      connections: () => [row],
      channels: () => [],
      close: (...call) => closed.push(call),
    });
    onTestFinished(stop);
    await stop.ready;
    expect(await ok("-s", "list_connections")).toBe("u\th\t1\trunning\n");
    expect((await run(["close_connection", "c2", "bye"])).code).toBe(65);
    expect(await ok("-q", "close_all_connections", "bye")).toBe("Closed 1 connections\n");
    await eventually(() => expect(closed).toEqual([["c1", "bye"]]));
  });

  test("the program imports from standard input and exits by itself", async () => {
    const running = promisify(execFile)(process.execPath, [MAIN, "import_definitions"], {
      env: { WARREN_URL: redis.url },
    });
    running.child.stdin.end('{"vhosts":[{"name":"piped"}],"queues":[{"vhost":"piped","name":"q"}]}');
    expect((await running).stdout).toContain("Imported vhosts: 1, queues: 1");
    expect((await json("status")).nodes).toHaveLength((await redis.primaries()).length);
  });

  // Last, since it leaves Redis in pieces.
  test("names what is down, whichever primaries those are", async () => {
    for (const node of redis.nodes.length > 1 ? redis.nodes.slice(1) : redis.nodes) await node.kill();
    const address = `127.0.0.1:${redis.nodes.at(-1).port}`;
    for (const name of ["ping", "status", "doctor"]) {
      const { code, out, err } = await run([name]);
      expect([code === 69 || code === 78, out + err]).toEqual([true, expect.stringContaining(address)]);
    }
  });
});

describe("mqctl", () => {
  test("doctor names each remedy, and set_durability is the other way out", async () => {
    const redis = await startRedis({
      config: { appendfsync: "everysec", maxmemory: "64mb", "maxmemory-policy": "allkeys-lru" },
    });
    onTestFinished(() => redis.stop());
    const { run, ok } = mqctlFor(() => redis.url);
    const { code, out } = await run(["doctor"]);
    expect(code).toBe(78);
    expect(out).toMatch(/problem +persistence.*\n.*`appendfsync always`.*\nproblem +eviction.*\n.*noeviction/);
    expect(await run(["add_vhost", "v"])).toMatchObject({ code: 78, err: expect.stringContaining("set_durability") });

    await ok("set_durability", "relaxed");
    await ok("add_vhost", "v");
    expect((await run(["set_durability", "strict"])).code).toBe(78);
    await redis.nodes[0].command("CONFIG", "SET", "appendfsync", "always", "maxmemory-policy", "noeviction");
    await ok("set_durability", "strict");
    expect(await ok("doctor")).toMatch(/^ok +persistence.*\nok +eviction.*\nok +memory.*\nwarning +replicas/);
  });

  test("set_durability replicated suits a Redis that hides its settings, once it has a replica", async () => {
    const redis = await startRedis({ config: { "rename-command": 'CONFIG ""', maxmemory: "64mb" } });
    onTestFinished(() => redis.stop());
    const { run, ok } = mqctlFor(() => redis.url);
    expect((await run(["doctor"])).out).toContain("set_durability replicated");
    expect(await run(["set_durability", "replicated"])).toMatchObject({
      code: 78,
      err: expect.stringContaining("Add a"),
    });

    const replica = await startRedis({ config: { replicaof: `127.0.0.1 ${redis.nodes[0].port}` } });
    onTestFinished(() => replica.stop());
    await eventually(() => ok("set_durability", "replicated"));
    await ok("add_vhost", "v");
    expect(await ok("status")).toContain("Durability: replicated, at least 1 replicas");
    expect(await ok("doctor")).not.toMatch(/warning|problem/);
    expect((await run(["set_durability", "--min-replicas", "0"])).code).toBe(64);
    await ok("set_durability", "relaxed");
    expect(await ok("status")).toContain("Durability: relaxed\n");
  });

  test("says what to do without Redis, and never prints a password", async () => {
    const url = `redis://:hunter2@127.0.0.1:${await freePort()}`;
    const { run } = mqctlFor(() => url);
    for (const [code, text, ...args] of [
      [69, "127.0.0.1", "list_queues"],
      [75, "Timed out", "await_startup", "--timeout", "0.3"],
      [64, "Redis does the clustering", "join_cluster", "rabbit@a", "--ram"],
      [64, "--url", "-n", "rabbit@a", "status"],
      [64, "Put -- before", "add_user", "u", "--hunter2"],
      [64, "unknown option", "status", `--ulr=${url}`],
    ]) {
      const result = await run(args);
      expect(result).toMatchObject({ code, err: expect.stringContaining(text) });
      expect(result.err).not.toContain("hunter2");
    }
  });
});
