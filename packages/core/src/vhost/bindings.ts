import { EMPTY_TABLE } from "@warrenmq/wire";
import { type Definitions, stageBinding } from "../catalog/definitions.js";
import {
  BINDINGS,
  type BindingRecord,
  EXCHANGES,
  type ExchangeRecord,
  fromRecord,
  QUEUES,
  type QueueRecord,
  toRecord,
} from "../catalog/records.js";
import { checkShortString } from "../message/envelope.js";
import type { Binding, ExchangeDefinition } from "../model/definitions.js";
import { bindingIdentity, checkBinding } from "../rules/exchange-arguments.js";
import { checkNotDefault, checkOwner, cleanName } from "./guards.js";
import { removeBindings } from "./removal.js";

/** The destination is a queue unless it says otherwise. */
export type BindingDeclaration = Pick<Binding, "source" | "destination"> & Partial<Binding>;

function complete(declaration: BindingDeclaration): Binding {
  const { destinationType = "queue", routingKey = "", arguments: table = EMPTY_TABLE } = declaration;
  const source = cleanName(declaration.source, "exchange");
  const destination = cleanName(declaration.destination, destinationType);
  checkShortString(routingKey, "routing key");
  checkNotDefault(source);
  if (destinationType === "exchange") checkNotDefault(destination);
  return { source, destinationType, destination, routingKey, arguments: table };
}

export class Bindings {
  constructor(private readonly definitions: Definitions) {}

  /** Says whether the binding is new. */
  async add(declaration: BindingDeclaration, connection?: string): Promise<boolean> {
    const { definitions } = this;
    const binding = complete(declaration);
    const { destination, destinationType } = binding;
    const key = bindingIdentity(binding);
    return definitions.update((draft) => {
      const source = draft.get<ExchangeRecord>(EXCHANGES, binding.source);
      if (!source) throw definitions.missing("exchange", binding.source);
      const target = draft.get<QueueRecord>(destinationType === "queue" ? QUEUES : EXCHANGES, destination);
      if (!target) throw definitions.missing(destinationType, destination);
      checkOwner(definitions, target, connection);
      checkBinding(fromRecord<ExchangeDefinition>(source), binding);
      if (draft.get(BINDINGS, key)) return false;
      stageBinding(draft, key, toRecord(binding), true);
      return true;
    });
  }

  /** Says whether there was such a binding. */
  async remove(declaration: BindingDeclaration, connection?: string): Promise<boolean> {
    const { definitions } = this;
    const binding = complete(declaration);
    const key = bindingIdentity(binding);
    return definitions.update((draft) => {
      const record = draft.get<BindingRecord>(BINDINGS, key);
      if (!record) return false;
      const queue = binding.destinationType === "queue" && draft.get<QueueRecord>(QUEUES, binding.destination);
      if (queue) checkOwner(definitions, queue, connection);
      removeBindings(definitions, draft, [[key, record]]);
      return true;
    });
  }
}
