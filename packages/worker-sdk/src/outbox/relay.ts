import { setTimeout as sleep } from "node:timers/promises";
import { hasCode } from "@warrenmq/base";
import type { ConnectionParts } from "../consuming/consumer.js";
import { type CloseOptions, graceOf } from "../consuming/settings.js";
import { reasonOf } from "../errors.js";
import { integer, type Rules } from "../options.js";
import { errorFor } from "../sender.js";
import type { Confirmation } from "../transport.js";
import { atMost } from "../waiting.js";
import type { OutboxRow, OutboxTable } from "./table.js";

export interface RelayOptions {
  /** How often an empty outbox is looked at. Default 100. */
  readonly pollMs?: number;
  /** How soon a message is tried again, after it was refused or its relay died. Default 5,000. */
  readonly retryMs?: number;
}

export interface Relay {
  /** Waits for the messages in hand, up to the grace period. Closing the connection does this too. */
  close(options?: CloseOptions): Promise<void>;
  [Symbol.asyncDispose](): Promise<void>;
}

/** With the longest publish timeout, this stays within the ten minutes for which the broker knows a row's token. */
const LONGEST_WAIT_MS = 60_000;

export const RELAY_RULES: Rules<RelayOptions> = {
  pollMs: integer(1, LONGEST_WAIT_MS),
  retryMs: integer(100, LONGEST_WAIT_MS),
};

/**
 * Claims rows, publishes them, and deletes them. Relays need not exclude each other: a queue stores a row's token once,
 * and no relay sends a row before the one ahead of it in its key is confirmed.
 */
export class OutboxRelay implements Relay {
  /** Why the table cannot be used, while that is so. */
  problem: string | undefined;
  private readonly stopping = new AbortController();
  private readonly pollMs: number;
  private readonly retryMs: number;
  private readonly running: Promise<void>;

  constructor(
    private readonly table: OutboxTable,
    options: RelayOptions,
    private readonly connection: ConnectionParts,
  ) {
    this.pollMs = options.pollMs ?? 100;
    this.retryMs = options.retryMs ?? 5000;
    connection.relays.add(this);
    this.running = this.run();
  }

  async close(options: CloseOptions = {}): Promise<void> {
    const graceMs = graceOf(options);
    this.stopping.abort();
    await atMost(graceMs, this.running);
    this.connection.relays.delete(this);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  private async run(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      let pauseMs: number;
      try {
        pauseMs = (await this.relayOnce()) ? 0 : this.pollMs;
        this.problem = undefined;
      } catch (error) {
        if (reasonOf(error) !== this.problem) this.connection.status.report({ type: "outbox_delayed", error });
        this.problem = reasonOf(error);
        pauseMs = this.retryMs;
      }
      if (pauseMs > 0) await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }

  /** Says whether there was anything to do. */
  private async relayOnce(): Promise<boolean> {
    // By the wall clock, which also runs while the machine sleeps.
    const claimEndsAt = Date.now() + this.retryMs;
    const rows = await this.table.claim(this.retryMs);
    const published: string[] = [];
    const errors = new Map<string, string>();
    const publishInOrder = async (line: OutboxRow[]): Promise<void> => {
      for (const [index, row] of line.entries()) {
        // By now another relay may have published the row, and so long ago that its token is forgotten.
        if (Date.now() > claimEndsAt + (index === 0 ? LONGEST_WAIT_MS : 0)) return;
        try {
          await this.publish(row);
          published.push(row.id);
        } catch (error) {
          if (hasCode(error, "closed")) return;
          errors.set(row.id, reasonOf(error));
          if (reasonOf(error) !== row.error)
            this.connection.status.report({ type: "outbox_delayed", row: row.id, error });
          return;
        }
      }
    };
    await Promise.all(
      Map.groupBy(rows, (row) => row.key ?? row)
        .values()
        .map(publishInOrder),
    );
    await this.table.delete(published);
    await this.table.postpone(errors, this.retryMs);
    return rows.length > 0;
  }

  private async publish({ exchange, routingKey, properties, body, mandatory, token }: OutboxRow): Promise<void> {
    const outcome = await new Promise<Confirmation>((resolve) =>
      this.connection.transport.publish({ exchange, routingKey, properties, body }, false, resolve, token),
    );
    if (outcome !== "stored" && (outcome !== "unroutable" || mandatory)) throw errorFor(outcome, exchange, routingKey);
  }
}
