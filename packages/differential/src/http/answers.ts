// Plays the requests on one broker, and keeps the form of each answer.

import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "amqplib";
import { CLEAN_UP, PASSWORD, READS, REMOVALS, type Request, SET_UP, USERS, WRITES } from "./requests.js";

export interface Answer {
  /** The status, and the `error` of a refusal. */
  readonly outcome: string;
  /** The types found at each path of the body: `{"[].name": "string"}`. */
  readonly fields: Readonly<Record<string, string>>;
}

/** By request. One that is sent again has a number after it. */
export type Answers = Record<string, Answer>;

export interface Addresses {
  readonly amqpUrl: string;
  readonly httpUrl: string;
}

/** Tables whose keys are the user's or the broker's own names, not fields of the API. */
const FREE_FORM = /(arguments|client_properties|cluster_state|ets_tables_memory|open_files|value)$/;
const STATISTICS_POLL_MS = 250;
const STATISTICS_POLLS = 120;

function collectTypes(value: unknown, path: string, types: Map<string, Set<string>>): void {
  const type = value === null ? "null" : Array.isArray(value) ? "list" : typeof value;
  types.getOrInsert(path, new Set()).add(type);
  if (Array.isArray(value)) for (const item of value) collectTypes(item, `${path}[]`, types);
  else if (type === "object" && !FREE_FORM.test(path)) {
    for (const [name, field] of Object.entries(value as object)) collectTypes(field, `${path}.${name}`, types);
  }
}

function answerOf(status: number, body: unknown): Answer {
  const types = new Map<string, Set<string>>();
  if (body !== undefined) collectTypes(body, "", types);
  const { error, reason } = ((status >= 400 && body) || {}) as Record<string, unknown>;
  // Clients recognise a missing object by this one reason. All others are for people.
  const outcome = [status, error, reason === "Not Found" && `(${reason})`].filter(Boolean).join(" ");
  return {
    outcome,
    fields: Object.fromEntries([...types].map(([path, found]) => [path, [...found].sort().join("|")])),
  };
}

/** One of each kind of traffic, so that every count has something to show. The consumer stays. */
async function makeTraffic(amqpUrl: string): Promise<{ close(): Promise<void> }> {
  const connection = await connect(new URL("/compared", amqpUrl).href, { clientProperties: { connection_name: "c" } });
  connection.on("error", () => {});
  const channel = await connection.createConfirmChannel();
  for (const key of ["a.1", "a.2", "a.3", "a.4", "unroutable"]) channel.publish("x", key, Buffer.from("hi"));
  await channel.waitForConfirms();
  await channel.get("q", { noAck: true });
  await channel.prefetch(1);
  let acks = 2;
  await new Promise((resolve) =>
    channel.consume("q", (message) => (message && acks-- > 0 ? channel.ack(message) : resolve(undefined))),
  );
  return { close: () => connection.close().catch(() => {}) };
}

export async function collectAnswers({ amqpUrl, httpUrl }: Addresses): Promise<Answers> {
  const answers: Answers = {};
  const names: Record<string, string> = { port: new URL(amqpUrl).port };
  const send = async ([line, body]: Request, login = "guest:guest") => {
    const [method, path = ""] = line
      .replace(/\{(\w+)\}/g, (_, name) => encodeURIComponent(names[name] ?? ""))
      .split(" ");
    const response = await fetch(new URL(`/api${path}`, httpUrl), {
      method,
      headers: { authorization: `Basic ${btoa(login)}`, "content-type": "application/json" },
      body: typeof body === "string" ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = text !== "" && response.headers.get("content-type")?.includes("json");
    return { status: response.status, body: isJson ? JSON.parse(text) : undefined };
  };
  const ask = async (request: Request): Promise<void> => {
    const [line, body] = request;
    let title = body === undefined ? line : `${line} ${JSON.stringify(body)}`;
    if (title in answers) title += " again";
    for (const user of line.startsWith("GET") ? Object.keys(USERS) : ["outsider"]) {
      answers[`${title} as ${user}`] = {
        outcome: String((await send(request, `${user}:${PASSWORD}`)).status),
        fields: {},
      };
    }
    const reply = await send(request);
    answers[title] = answerOf(reply.status, reply.body);
  };
  /** RabbitMQ gathers its statistics every few seconds. */
  const firstCounted = async (path: string) => {
    for (let poll = 0; poll < STATISTICS_POLLS; poll++, await sleep(STATISTICS_POLL_MS)) {
      const [first] = [(await send([`GET ${path}`])).body].flat();
      if (first?.message_stats || first?.recv_oct) return first;
    }
    throw new Error(`${path} shows no traffic at ${httpUrl}`);
  };

  for (const request of [...CLEAN_UP, ...SET_UP]) await send(request);
  names.node = (await send(["GET /nodes"])).body[0].name;
  for (const request of WRITES) await ask(request);
  const client = await makeTraffic(amqpUrl);
  try {
    names.connection = (await firstCounted("/vhosts/compared/connections")).name;
    names.channel = (await firstCounted("/vhosts/compared/channels")).name;
    for (const path of ["/queues/compared/q", "/exchanges/compared/x"]) await firstCounted(path);
    for (const request of [...READS, ...REMOVALS]) await ask(request);
  } finally {
    await client.close();
    for (const request of CLEAN_UP) await send(request);
  }
  return answers;
}
