import { join } from "node:path";
import { eventually } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";
import { launch, list } from "./programs.js";

const START = join(import.meta.dirname, "../../examples/order-service/start.js");
const CUSTOMERS = ["a", "b", "c", "d", "e", "f", "g", "h"];
const AMOUNTS = Array.from({ length: 10 }, (_, index) => index + 1);

test("each customer's orders are charged once and in order while every worker is killed", {
  timeout: 90_000,
}, async () => {
  const service = launch(START, ["--no-traffic"], {
    PORT: "0",
    WARREN_URL: undefined,
    AMQP_URL: undefined,
    DATABASE_URL: undefined,
  });
  onTestFinished(() => service.kill("SIGTERM"));
  await service.prints("All running");
  const lastWord = async (text: string) => (await service.prints(text)).split(" ").at(-1) as string;
  const url = await lastWord("api: ready");
  const { redis } = JSON.parse((await service.prints('"msg":"ready"')).slice("warren: ".length));
  const post = async (order: object) => (await fetch(url, { method: "POST", body: JSON.stringify(order) })).status;

  expect(await post({ customer: "a" })).toBe(400);
  expect(await post({ customer: "a", cents: 2_000_000 })).toBe(202);
  const placing = CUSTOMERS.map(async (customer) => {
    for (const cents of AMOUNTS) expect(await post({ customer, cents })).toBe(202);
  });
  for (const worker of ["worker 1", "worker 2", "worker 3"]) {
    const pid = Number(await lastWord(`${worker}: ready`));
    const seen = service.lines.length;
    await eventually(() => service.lines.slice(seen).some((line) => line.startsWith(`${worker}: charging`)), {
      intervalMs: 5,
    });
    process.kill(pid, "SIGKILL");
  }
  await Promise.all(placing);

  const paidBy = (customer: string) =>
    service.lines
      .filter((line) => line.startsWith(`receipts: ${customer} paid`))
      .map((line) => Number(line.split(" ")[3]));
  await eventually(() => CUSTOMERS.every((customer) => paidBy(customer).includes(AMOUNTS.length)), {
    timeoutMs: 60_000,
  });
  await eventually(async () =>
    expect(await list(redis, "list_queues")).toEqual(["billing 0", "billing.dead 1", "receipts 0"]),
  );
  expect(CUSTOMERS.map(paidBy)).toEqual(CUSTOMERS.map(() => AMOUNTS));
  expect(service.lines.filter((line) => line.endsWith("died, and is started again"))).toHaveLength(3);
  expect(service.lines).toContainEqual(expect.stringContaining("charging 10 to a, attempt 2"));

  await service.kill("SIGTERM");
  await service.output();
});
