import { WarrenError } from "@warrenmq/base";
import { EMPTY_TABLE, type FieldTable } from "@warrenmq/wire";
import type { Definitions } from "../catalog/definitions.js";
import { EXCHANGES, type ExchangeRecord, fromRecord, toRecord } from "../catalog/records.js";
import type { ExchangeDefinition } from "../model/definitions.js";
import { assertSameExchange, checkExchange } from "../rules/exchange-arguments.js";
import { checkNotDefault, checkNotReserved, cleanName } from "./guards.js";
import { hasBindings, removeExchange } from "./removal.js";

export interface ExchangeDeclaration {
  readonly name: string;
  readonly type: string;
  /** Default true. */
  readonly durable?: boolean;
  readonly autoDelete?: boolean;
  readonly internal?: boolean;
  readonly arguments?: FieldTable;
}

export class Exchanges {
  constructor(private readonly definitions: Definitions) {}

  /** Says whether the exchange is new. One that exists must match. */
  async declare(declaration: ExchangeDeclaration): Promise<boolean> {
    const { definitions } = this;
    const { type, durable = true, autoDelete = false, internal = false, arguments: table = EMPTY_TABLE } = declaration;
    const name = cleanName(declaration.name, "exchange");
    checkNotDefault(name);
    const wanted = checkExchange(definitions.vhost, { name, type, durable, autoDelete, internal, arguments: table });
    return definitions.update((draft) => {
      const current = draft.get<ExchangeRecord>(EXCHANGES, name);
      if (current) {
        assertSameExchange(definitions.vhost, fromRecord<ExchangeDefinition>(current), wanted);
        return false;
      }
      checkNotReserved("exchange", name);
      draft.set(EXCHANGES, name, toRecord(wanted));
      return true;
    });
  }

  /** A passive declare. */
  async check(givenName: string): Promise<ExchangeDefinition> {
    const name = cleanName(givenName, "exchange");
    checkNotDefault(name);
    await this.definitions.catalog.refresh();
    const exchange = this.definitions.exchanges.get(name);
    if (!exchange) throw this.definitions.missing("exchange", name);
    return exchange;
  }

  /** Says whether there was such an exchange. */
  async delete(givenName: string, options: { ifUnused?: boolean } = {}): Promise<boolean> {
    const { definitions } = this;
    const name = cleanName(givenName, "exchange");
    const resource = definitions.describe("exchange", name);
    checkNotDefault(name);
    if (name.startsWith("amq.")) throw new WarrenError("access_refused", `deletion of system ${resource} not allowed`);
    return definitions.update((draft) => {
      if (!draft.get(EXCHANGES, name)) return false;
      if (options.ifUnused && hasBindings(definitions, draft, name)) {
        throw new WarrenError("precondition_failed", `${resource} in use`);
      }
      removeExchange(definitions, draft, name);
      return true;
    });
  }
}
