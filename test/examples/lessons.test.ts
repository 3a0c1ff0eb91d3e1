import { join } from "node:path";
import { type Deployment, deployments, eventually, startWarren, type Warren } from "@warrenmq/testkit";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { connect } from "warrenmq";
import { launch, list, mqctl, type Program } from "./programs.js";

const ROOT = join(import.meta.dirname, "../..");
const CLIENTS = [
  { client: "the SDK", extension: "js", other: "py", refusal: "precondition_failed" },
  { client: "pika", extension: "py", other: "js", refusal: "406" },
];
/** Seconds that no test waits out: such a task ends when its worker is killed. */
const LONG = "3600";

const said = (word: string, { lines }: Program) =>
  lines.filter((line) => line.startsWith(`${word} `)).map((line) => line.slice(word.length + 1));

describe.each(deployments)("on $name", { timeout: 90_000 }, ({ start: startRedis }) => {
  let redis: Deployment;
  let warren: Warren;
  const programs: Program[] = [];

  beforeAll(async () => {
    redis = await startRedis();
    warren = await startWarren({ redis: redis.url });
  });
  afterAll(async () => {
    await Promise.all(programs.map((program) => program.kill()));
    await warren.stop();
    await redis.stop();
  });

  function start(path: string, ...args: string[]) {
    const program = launch(join(ROOT, path), args, { WARREN_URL: redis.url, AMQP_URL: warren.amqpUrl });
    programs.push(program);
    return program;
  }

  function lessonsIn(extension: string) {
    const begin = (name: string, ...args: string[]) => start(`examples/lessons/${name}.${extension}`, ...args);
    const run = (name: string, ...args: string[]) => begin(name, ...args).output();
    async function serve(name: string, ...args: string[]) {
      const program = begin(name, ...args);
      await program.prints("Waiting for messages");
      return program;
    }
    return { begin, run, serve };
  }

  const soon = <T>(check: () => T | Promise<T>) => eventually(check, { intervalMs: 100, timeoutMs: 30_000 });
  const queues = () => list(redis.url, "list_queues", "name", "messages_ready", "messages_unacknowledged", "consumers");
  /** Waits for a row of list_queues: name, ready, unacknowledged, consumers. */
  const listed = (row: string) => soon(async () => expect(await queues()).toContain(row));

  async function interrupt(...running: Program[]) {
    await Promise.all(running.map((program) => program.kill("SIGINT").then(program.output)));
  }

  describe.each(CLIENTS)("with $client", ({ extension, other }) => {
    const { begin, run, serve } = lessonsIn(extension);
    afterAll(async () => {
      for (const queue of ["hello", "tasks", "videos", "backlog"]) await mqctl(redis.url, "delete_queue", queue);
    });

    test.concurrent("1: the producer or the consumer may start first", async () => {
      expect(await run("1-hello/send", "early", "größer")).toEqual(["Sent early", "Sent größer"]);
      expect(await queues()).toContain("hello 2 0 0");
      const first = await serve("1-hello/receive");
      await first.prints("größer");
      expect(said("Received", first)).toEqual(["early", "größer"]);
      await interrupt(first);

      await mqctl(redis.url, "delete_queue", "hello");
      const second = await serve("1-hello/receive");
      if (extension === "py") expect(await list(redis.url, "list_channels", "number")).toContain("7");
      await lessonsIn(other).run("1-hello/send", "from the other client");
      await second.prints("Received from the other client");
      await listed("hello 0 0 1");
      await interrupt(second);
    });

    test.concurrent("2: workers take turns, and a slow one keeps only its own task", async () => {
      const workers = await Promise.all([1, 2, 3].map(() => serve("2-work-queue/work")));
      for (const round of [
        ["1", "2", "3"],
        ["4", "5", "6"],
      ]) {
        await run("2-work-queue/send", ...round);
        await listed("tasks 0 0 3");
      }
      await soon(() =>
        expect(workers.map((worker) => said("Finished", worker).join()).sort()).toEqual(["1,4", "2,5", "3,6"]),
      );

      await interrupt(workers.pop() as Program);
      const quick = ["a", "b", "c", "d", "e"];
      await run("2-work-queue/send", `slow:${LONG}`, ...quick);
      await listed("tasks 0 1 2");
      await soon(() =>
        expect(workers.map((worker) => said("Started", worker).slice(2).join()).sort()).toEqual([quick.join(), "slow"]),
      );
      await Promise.all(workers.map((worker) => worker.kill()));
    });

    test.concurrent("3: a killed worker's message goes to another, unless it was auto-acked", async () => {
      const [doomed] = await Promise.all([
        serve("3-acknowledgements/work", LONG),
        run("3-acknowledgements/send", "cats"),
      ]);
      await doomed.prints("Started cats");
      const heir = await serve("3-acknowledgements/work", "0");
      expect(await queues()).toContain("videos 0 1 2");
      await doomed.kill();
      await heir.prints("Finished cats");
      expect(said("Restarted", heir)).toEqual(["cats"]);
      await listed("videos 0 0 1");
      await interrupt(heir);

      const [careless] = await Promise.all([
        serve("3-acknowledgements/work", LONG, "--auto-ack"),
        run("3-acknowledgements/send", "dogs"),
      ]);
      await careless.prints("Started dogs");
      await listed("videos 0 0 1");
      await careless.kill();
      await listed("videos 0 0 0");
    });

    test.concurrent("5: all who are subscribed get a copy, in a queue that ends with its connection", async () => {
      const early = await serve("5-fanout/subscribe");
      await run("5-fanout/publish", "first");
      const late = await serve("5-fanout/subscribe");
      await run("5-fanout/publish", "second");
      await Promise.all([early.prints("second"), late.prints("second")]);
      expect([said("Received", early), said("Received", late)]).toEqual([["first", "second"], ["second"]]);

      const bindings = await list(redis.url, "list_bindings", "source_name", "destination_name");
      const names = bindings.filter((row) => row.startsWith("news ")).map((row) => row.slice("news ".length));
      expect(names).toEqual([expect.stringContaining("gen-"), expect.stringContaining("gen-")]);
      for (const name of names) await listed(`${name} 0 0 1`);
      await Promise.all([interrupt(early), late.kill()]);
      await soon(async () => (await list(redis.url, "list_queues", "name")).every((name) => !names.includes(name)));
    });

    // The last message of each case matches every subscriber, so that each has seen all that it will.
    test.concurrent.each([
      {
        type: "direct",
        published: ["info", "warning", "debug", "error"],
        received: { error: ["error"], "info warning error": ["info", "warning", "error"] },
      },
      {
        type: "topic",
        published: [
          "kern.info",
          "auth.critical",
          "lazy",
          "lazy.brown.fox",
          "kern",
          "kern.disk.critical",
          "kern.critical",
        ],
        received: {
          "kern.* *.critical": ["kern.info", "auth.critical", "kern.critical"],
          "lazy.# kern.critical": ["lazy", "lazy.brown.fox", "kern.critical"],
          "#": ["kern.info", "auth.critical", "lazy", "lazy.brown.fox", "kern", "kern.disk.critical", "kern.critical"],
        },
      },
      {
        type: "headers",
        published: ["format=pdf", "format=zip,kind=report", "format=zip,kind=log", "format=pdf,kind=report,year=1"],
        received: {
          "all format=pdf kind=report": ["format=pdf,kind=report,year=1"],
          "any format=pdf kind=report": ["format=pdf", "format=zip,kind=report", "format=pdf,kind=report,year=1"],
        },
      },
    ])("6: a $type exchange gives one copy to each queue that matches", async ({ type, published, received }) => {
      const subscribers = await Promise.all(
        Object.keys(received).map((bindings) => serve(`6-routing/${type}-subscribe`, ...bindings.split(" "))),
      );
      await run(`6-routing/${type}-publish`, ...published);
      await Promise.all(subscribers.map((subscriber) => subscriber.prints(`Received ${published.at(-1)}`)));
      await interrupt(...subscribers);
      expect(subscribers.map((subscriber) => said("Received", subscriber))).toEqual(Object.values(received));
    });

    test.concurrent("7: mqctl list_queues shows exact counts", async () => {
      const holder = begin("7-counting/hold", "40");
      await holder.prints("Holding one message, with 38 ready");
      await listed("backlog 38 1 0");
      expect(await start("entry/mqctl.js", "list_queues").output()).toEqual(
        expect.arrayContaining(["name\tmessages", "backlog\t39"]),
      );
      await interrupt(holder);
      await listed("backlog 39 0 0");
    });
  });

  test("properties cross between the SDK and pika intact, both ways", async () => {
    await using broker = await connect(redis.url);
    await Promise.all([broker.declareQueue("to-pika"), broker.declareQueue("from-pika")]);
    const body = Buffer.from([0, 255, 206, 10]);
    // crossing.py has the same values as pika spells them. It checks what it gets, and sends its own.
    const properties = {
      contentType: "application/x-demo",
      contentEncoding: "identity",
      persistent: true,
      priority: 3,
      correlationId: "c-1",
      replyTo: "answers",
      ttlMs: 600_000,
      messageId: "m-1",
      timestamp: new Date(1_700_000_000_000),
      type: "demo",
      userId: "guest",
      appId: "lessons",
      headers: {
        text: "größer",
        count: -7,
        huge: 2n ** 62n + 1n,
        flag: true,
        nothing: null,
        bytes: Buffer.from([255, 0]),
        when: new Date(1_700_000_000_000),
        nested: { list: [1, "two", false] },
      },
    };
    await broker.send("to-pika", body, properties);
    await start("test/examples/crossing.py").output();
    const message = await broker.get("from-pika");
    expect(message?.properties).toEqual(properties);
    expect(message?.body).toEqual(body);
  });

  test("4: a durable queue and its messages survive kill -9 of Warren and Redis, and keep their settings", async () => {
    const entries = CLIENTS.flatMap(({ extension }) => [`${extension}-1`, `${extension}-2`]);
    for (const { extension } of CLIENTS) {
      const { run } = lessonsIn(extension);
      const own = entries.filter((entry) => entry.startsWith(extension));
      expect(await run("4-durability/send", ...own)).toEqual(own.map((entry) => `Confirmed ${entry}`));
    }
    await Promise.all([warren.kill(), ...redis.nodes.map((node) => node.kill())]);
    await Promise.all(redis.nodes.map((node) => node.restart()));
    await listed("ledger 4 0 0");
    warren = await warren.restart();

    for (const { extension, refusal } of CLIENTS) {
      const [line] = await lessonsIn(extension).run("4-durability/redeclare");
      expect(line).toMatch(new RegExp(`^Refused ${refusal} .*inequivalent arg 'durable'`));
    }
    expect(await lessonsIn("py").run("4-durability/drain")).toEqual(entries.map((entry) => `Received ${entry}`));
    await lessonsIn("py").run("4-durability/send", "later");
    expect(await lessonsIn("js").run("4-durability/drain")).toEqual(["Received later"]);
    expect(await queues()).toContain("ledger 0 0 0");
  });
});
