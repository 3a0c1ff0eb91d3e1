import { hostname } from "node:os";
import { forEachInTurns, mapInTurns, randomToken, WarrenError } from "@warrenmq/base";
import { type Broker, VHOSTS, type VhostRecord } from "@warrenmq/core";
import { ceiling } from "./checks.js";
import { sortedBy, USERS, type UserRecord } from "./records.js";
import type { ChannelRow, ClientProvider, ConnectionFilter, ConnectionRow } from "./rows.js";
import { gatherTraffic, reportTraffic, type TrafficReport } from "./traffic.js";

// Only the process that holds a connection knows of it, so these operations are questions to all of them.
const TOPIC = "clients";
/** An answer travels by pub/sub, and Redis drops a subscriber whose backlog grows too large. */
const PAGE_CHARACTERS = 1_000_000;

type Question =
  | {
      readonly ask: "connections" | "channels";
      readonly filter: ConnectionFilter;
      /** For a later page: the providers that have more, and the last name that each gave. */
      readonly after?: Readonly<Record<string, string>>;
    }
  | { readonly ask: "close"; readonly filter: ConnectionFilter; readonly reason: string }
  | { readonly ask: "count"; readonly vhost: string; readonly user: string }
  | { readonly ask: "node" };

interface Page<Row> {
  readonly rows: Row[];
  readonly more?: readonly [provider: string, lastName: string];
}

export function nodeName({ host, pid }: { host: string; pid: number }): string {
  return `warren-${pid}@${host}`;
}

function select<Row extends ConnectionRow | ChannelRow>(rows: Iterable<Row>, filter: ConnectionFilter): Promise<Row[]> {
  const matches = (row: Row): boolean =>
    (filter.vhost ?? row.vhost) === row.vhost &&
    (filter.user ?? row.user) === row.user &&
    ((filter.name ?? row.name) === row.name || ("connection" in row && filter.name === row.connection));
  return mapInTurns(rows, (row) => (matches(row) ? row : undefined));
}

class Reporter {
  readonly #id = randomToken();
  readonly #node = nodeName({ host: hostname(), pid: process.pid });

  constructor(private readonly provider: ClientProvider) {}

  async answer(question: Question): Promise<unknown> {
    switch (question.ask) {
      case "node":
        return this.#node;
      case "count": {
        const guarded = [...this.provider.connections()].filter((row) => row.protocol !== "Warren SDK");
        return (["vhost", "user"] as const).map(
          (field) => guarded.filter((row) => row[field] === question[field]).length,
        );
      }
      case "close": {
        const rows = await select(this.provider.connections(), question.filter);
        // Closing an SDK client closes the link that the answer must take, so the answer goes first.
        setImmediate(() => void forEachInTurns(rows, ({ name }) => this.provider.close(name, question.reason)));
        return rows.length;
      }
      default: {
        const after = question.after?.[this.#id];
        if (question.after && after === undefined) return { rows: [] };
        return this.#page(
          await select<ConnectionRow | ChannelRow>(this.provider[question.ask](), question.filter),
          after,
        );
      }
    }
  }

  async #page<Row extends { name: string }>(all: Row[], after = ""): Promise<Page<Row>> {
    const rows: Row[] = [];
    let size = 0;
    for (const row of await sortedBy(all, "name")) {
      if (row.name <= after) continue;
      rows.push({ ...row, node: this.#node });
      size += JSON.stringify(row).length;
      if (size > PAGE_CHARACTERS) return { rows, more: [this.#id, row.name] };
    }
    return { rows };
  }
}

/** Makes the provider's connections and traffic part of every listing. Returns what stops that. */
export function reportClients(broker: Broker, provider: ClientProvider): (() => void) & { ready: Promise<void> } {
  const reporter = new Reporter(provider);
  const { stop, ready } = broker.bus.answer<Question>(TOPIC, (question) => reporter.answer(question));
  const traffic = reportTraffic(broker);
  const stopBoth = (): void => {
    stop();
    traffic.stop();
  };
  return Object.assign(stopBoth, { ready });
}

function ask<Answer>(broker: Broker, question: Question): Promise<Answer[]> {
  return broker.bus.ask<Answer>(TOPIC, question);
}

/** Call it once the new connection shows in its provider: then two servers cannot both admit the last one. */
export async function checkConnectionLimits(broker: Broker, vhost: string, user: string): Promise<void> {
  const vhostLimit = ceiling(broker.system.get<VhostRecord>(VHOSTS, vhost)?.limits?.["max-connections"]);
  const userLimit = ceiling(broker.system.get<UserRecord>(USERS, user)?.limits["max-connections"]);
  if (!Number.isFinite(Math.min(vhostLimit, userLimit))) return;
  const counts = await ask<[inVhost: number, ofUser: number]>(broker, { ask: "count", vhost, user });
  const total = (column: 0 | 1): number =>
    Math.max(
      1,
      counts.reduce((sum, count) => sum + count[column], 0),
    );
  if (total(0) > vhostLimit) {
    const refusal = `access to vhost '${vhost}' refused for user '${user}'`;
    throw new WarrenError("access_refused", `${refusal}: connection limit (${vhostLimit}) is reached`);
  }
  if (total(1) > userLimit) {
    const refusal = `connection refused for user '${user}'`;
    throw new WarrenError("access_refused", `${refusal}: user connection limit (${userLimit}) is reached`);
  }
}

/** The connections of all servers and SDK clients. A process that is stalled for two seconds is left out. */
export class Clients {
  constructor(private readonly broker: Broker) {}

  connections(filter: ConnectionFilter = {}): Promise<ConnectionRow[]> {
    return this.#list("connections", filter);
  }

  /** The filter's name may be that of a channel or of its connection. */
  channels(filter: ConnectionFilter = {}): Promise<ChannelRow[]> {
    return this.#list("channels", filter);
  }

  /** Returns how many were told to close. */
  async close(filter: ConnectionFilter, reason: string, limit?: number): Promise<number> {
    const filters = limit === undefined ? [filter] : (await this.connections(filter)).slice(0, limit);
    let closed = 0;
    for (const { name, vhost, user } of filters) {
      const counts = await ask<number>(this.broker, { ask: "close", filter: { name, vhost, user }, reason });
      closed += counts.reduce((sum, count) => sum + count, 0);
    }
    return closed;
  }

  traffic(): Promise<TrafficReport[]> {
    return gatherTraffic(this.broker);
  }

  /** The processes that are taking or holding connections. */
  nodes(): Promise<string[]> {
    return ask<string>(this.broker, { ask: "node" });
  }

  async #list<Row extends { name: string }>(
    kind: "connections" | "channels",
    filter: ConnectionFilter,
  ): Promise<Row[]> {
    const rows: Row[][] = [];
    let after: Record<string, string> | undefined;
    do {
      const pages = await ask<Page<Row>>(this.broker, { ask: kind, filter, after });
      for (const page of pages) rows.push(page.rows);
      after = Object.fromEntries(pages.flatMap(({ more }) => (more ? [more] : [])));
    } while (Object.keys(after).length > 0);
    return sortedBy(rows.flat(), "name");
  }
}
