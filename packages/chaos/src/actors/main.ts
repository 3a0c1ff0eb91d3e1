import { once } from "node:events";
import { Random } from "@warrenmq/testkit";
import { Journal } from "../ledger/journal.js";
import { connectAmqp } from "./amqp-client.js";
import { churn } from "./churner.js";
import type { Client } from "./client.js";
import { consume } from "./consumer.js";
import { gorge } from "./glutton.js";
import { operate } from "./operator.js";
import type { Assignment } from "./part.js";
import { publish, rebind, sendBursts } from "./publisher.js";
import { connectSdk } from "./sdk-client.js";
import type { Stage } from "./stage.js";

const REPORT_EVERY_MS = 100;

const assignment: Assignment = JSON.parse(process.argv[2] ?? "");
const stage: Stage = {
  assignment,
  journal: new Journal(assignment.journalFile),
  progress: { confirmed: 0, delivered: 0, errors: [], newestSentAt: [] },
  random: new Random(`${assignment.seed}/${assignment.id}`),
  isStopping: false,
};
const askedToStop = once(process, "message").then(() => {
  stage.isStopping = true;
});
process.on("exit", () => stage.journal.flush());

const clients: Client[] = [];

function dial(protocol = assignment.protocol): Promise<Client> {
  return protocol === "sdk" ? connectSdk(assignment.redisUrl) : connectAmqp(assignment.amqpUrl);
}

async function connect(protocol = assignment.protocol): Promise<Client> {
  const client = await dial(protocol);
  clients.push(client);
  return client;
}

/** Resolves once the role is set up, with the work that remains. */
async function begin(): Promise<() => Promise<unknown>> {
  switch (assignment.role) {
    case "publisher":
      return publish.bind(null, stage, await connect());
    case "binder": {
      const [sdk, amqp] = [await connect("sdk"), await connect("amqp")];
      return () => Promise.all([rebind(stage, sdk, amqp), sendBursts(stage, sdk)]);
    }
    case "consumer":
      await consume(stage, await connect(), (stop) => !stop.isArchive || assignment.takesArchives === true);
      return () => askedToStop;
    case "archivist":
      await consume(stage, await connect(), (stop) => stop.isArchive === true);
      return () => askedToStop;
    case "operator":
      return () => operate(stage);
    case "churner":
      return () => churn(stage, dial);
    case "glutton":
      return () => gorge(stage);
  }
}

const work = await begin();
const report = (): void => void process.send?.(stage.progress);
report();
setInterval(report, REPORT_EVERY_MS);
await work();
for (const client of clients) await client.close();
process.exit(0);
