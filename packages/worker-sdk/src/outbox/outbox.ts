import { randomUUID } from "node:crypto";
import { MAX_SHORT_STRING_BYTES } from "@warrenmq/wire";
import { check, checkOptions, FUNCTION, invalid, type Rule } from "../options.js";
import { type Publisher, publisherTo } from "../publisher.js";
import { OutboxTable, type SqlClient } from "./table.js";

export interface OutboxOptions {
  /** A message is not published until every earlier one of its key has been. */
  readonly key?: string;
}

const MAX_BODY_BYTES = 16 * 1024 * 1024;

const NAME: Rule = {
  expects: `a string of up to ${MAX_SHORT_STRING_BYTES} bytes, with no NUL`,
  accepts: (value) =>
    typeof value === "string" && Buffer.byteLength(value) <= MAX_SHORT_STRING_BYTES && !value.includes("\0"),
};

export function tableOn(client: SqlClient): OutboxTable {
  check("the Postgres client's 'query'", client?.query, FUNCTION);
  return new OutboxTable(client);
}

/** Writes messages in the client's transaction. If that commits, a relay publishes them: see `relayOutbox`. */
export function outbox(client: SqlClient, options: OutboxOptions = {}): Publisher {
  checkOptions("outbox", options, { key: NAME });
  const table = tableOn(client);
  return publisherTo(
    async (message, isMandatory) => {
      // What the broker would refuse must fail now, while the transaction can still be rolled back.
      check("the exchange's name", message.exchange, NAME);
      check("the routing key", message.routingKey, NAME);
      if (message.body.length > MAX_BODY_BYTES) throw invalid(`a body may have ${MAX_BODY_BYTES} bytes at most`);
      await table.insert(options.key, message, isMandatory);
    },
    (given) => ({ ...given, messageId: given.messageId ?? randomUUID() }),
  );
}
