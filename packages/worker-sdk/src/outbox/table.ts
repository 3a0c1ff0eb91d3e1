// The outbox's table in Postgres, and every statement on it.
import type { RawMessage } from "../transport.js";

/** A pool or client of `pg`, or anything else with this method. */
export interface SqlClient {
  query(text: string, values?: unknown[]): Promise<{ rows: unknown[] }>;
}

/** Makes the table if it is missing. Any number of processes may run it at once. */
export const OUTBOX_SQL: string = `DO $$ BEGIN
  IF to_regclass('warren_outbox') IS NOT NULL THEN RETURN; END IF;
  PERFORM pg_advisory_xact_lock(hashtext('warren_outbox'));
  CREATE TABLE IF NOT EXISTS warren_outbox (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    token uuid NOT NULL DEFAULT gen_random_uuid(),
    key text,
    exchange text NOT NULL,
    routing_key text NOT NULL,
    mandatory boolean NOT NULL,
    properties bytea NOT NULL,
    body bytea NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    claimed_until timestamptz NOT NULL DEFAULT '-infinity',
    error text
  );
  CREATE INDEX IF NOT EXISTS warren_outbox_claims ON warren_outbox (key, claimed_until) WHERE key IS NOT NULL;
END $$`;

export interface OutboxRow extends RawMessage {
  readonly id: string;
  /** Unlike `id`, no other database has it, and it is not used again after a restore. */
  readonly token: string;
  readonly key: string | null;
  readonly mandatory: boolean;
  /** Why it failed the last time. */
  readonly error: string | null;
}

const ROWS_PER_CLAIM = 500;
const BYTES_PER_CLAIM = 8 * 1024 * 1024;

// A row is picked only with all the earlier rows of its key, so order does not rest on the claim. That only spares
// other relays the same work, which is why a row that one of them is claiming just now is skipped but still returned.
const CLAIM = `WITH due AS (
  SELECT id, octet_length(body) AS bytes FROM warren_outbox this
  WHERE claimed_until <= now() AND NOT EXISTS (
    SELECT FROM warren_outbox earlier
    WHERE earlier.key = this.key AND earlier.claimed_until > now() AND earlier.id < this.id)
  ORDER BY id LIMIT ${ROWS_PER_CLAIM}
), picked AS (
  SELECT array_agg(id) AS ids FROM (SELECT id, sum(bytes) OVER (ORDER BY id) - bytes AS before FROM due) sized
  WHERE before < ${BYTES_PER_CLAIM}
), claimed AS (
  UPDATE warren_outbox SET claimed_until = now() + $1 * interval '1 millisecond'
  WHERE id = ANY (ARRAY(SELECT id FROM warren_outbox WHERE id = ANY ((SELECT ids FROM picked)::bigint[]) FOR UPDATE SKIP LOCKED))
)
SELECT id::text, token, key, exchange, routing_key AS "routingKey", mandatory, properties, body, error
FROM warren_outbox WHERE id = ANY ((SELECT ids FROM picked)::bigint[]) ORDER BY warren_outbox.id`;

export class OutboxTable {
  constructor(private readonly client: SqlClient) {}

  async insert(key: string | undefined, message: RawMessage, isMandatory: boolean): Promise<void> {
    await this.client.query(
      "INSERT INTO warren_outbox (key, exchange, routing_key, mandatory, properties, body) VALUES ($1, $2, $3, $4, $5, $6)",
      [key ?? null, message.exchange, message.routingKey, isMandatory, message.properties, message.body],
    );
  }

  /** The oldest rows that may be published now. They and their keys are left to the caller for `forMs`. */
  async claim(forMs: number): Promise<OutboxRow[]> {
    return (await this.client.query(CLAIM, [forMs])).rows as OutboxRow[];
  }

  async delete(ids: readonly string[]): Promise<void> {
    if (ids.length > 0) await this.client.query("DELETE FROM warren_outbox WHERE id = ANY ($1::bigint[])", [ids]);
  }

  /** Keeps the rows, and those behind them in their keys, back for `forMs`. */
  async postpone(errors: ReadonlyMap<string, string>, forMs: number): Promise<void> {
    if (errors.size === 0) return;
    await this.client.query(
      `UPDATE warren_outbox SET error = failed.error, claimed_until = now() + $3 * interval '1 millisecond'
       FROM unnest($1::bigint[], $2::text[]) failed (id, error) WHERE warren_outbox.id = failed.id`,
      [[...errors.keys()], [...errors.values()], forMs],
    );
  }
}
