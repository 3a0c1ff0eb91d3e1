import { randomToken } from "@warrenmq/base";
import { countUnheld, isReplyAddress, REPLY_TO } from "@warrenmq/core";
import { AmqpError, type Method, textOf } from "@warrenmq/wire";
import { returnReadAhead } from "@warrenmq/worker-sdk/subscription";
import type { Client } from "./context.js";

export type DeclarationMethod = Method<
  `exchange.${"declare" | "delete" | "bind" | "unbind"}` | `queue.${"declare" | "delete" | "bind" | "unbind" | "purge"}`
>;

type BindingMethod = Method<`${"exchange" | "queue"}.${"bind" | "unbind"}`>;

/** A channel's methods on exchanges, queues and bindings: the permission that each needs, and the core's call. */
export class Declarations {
  private lastDeclaredQueue: string | undefined;

  constructor(private readonly client: Client) {}

  /** An empty name stands for the queue that the channel declared last. */
  queueName(given: string): string {
    const name = given || this.lastDeclaredQueue;
    if (name === undefined) throw new AmqpError("NOT_FOUND", "no previously declared queue");
    return name;
  }

  /** Resolves with the reply. */
  async run(method: DeclarationMethod): Promise<Method> {
    const { vhost, access, id } = this.client;
    switch (method.name) {
      case "exchange.declare":
        await this.declareExchange(method);
        return { name: "exchange.declare-ok" };
      case "exchange.delete":
        access.check("configure", "exchange", method.exchange);
        await vhost.exchanges.delete(method.exchange, method);
        return { name: "exchange.delete-ok" };
      case "queue.declare": {
        const reply = await this.declareQueue(method);
        this.lastDeclaredQueue = reply.queue;
        return reply;
      }
      case "queue.delete": {
        const queue = this.queueName(method.queue);
        access.check("configure", "queue", queue);
        await returnReadAhead(vhost, queue);
        return { name: "queue.delete-ok", messageCount: countUnheld(await vhost.queues.delete(queue, method, id)) };
      }
      case "queue.purge": {
        const queue = this.queueName(method.queue);
        access.check("read", "queue", queue);
        await returnReadAhead(vhost, queue);
        return { name: "queue.purge-ok", messageCount: await vhost.contents.purge(queue, id) };
      }
      default:
        await this.changeBinding(method);
        return { name: `${method.name}-ok` };
    }
  }

  private async declareExchange(method: Method<"exchange.declare">): Promise<void> {
    const { vhost, access } = this.client;
    const { exchange: name } = method;
    if (method.passive) {
      await vhost.exchanges.check(name);
      return;
    }
    access.check("configure", "exchange", name);
    await this.checkOnward("exchange", name, textOf(method.arguments.get("alternate-exchange")));
    await vhost.exchanges.declare({ ...method, name });
  }

  private async declareQueue(method: Method<"queue.declare">): Promise<Method<"queue.declare-ok">> {
    const { vhost, access, broker, exclusiveQueues, id } = this.client;
    const { queue: name } = method;
    if (name === REPLY_TO || isReplyAddress(name)) {
      if (name !== REPLY_TO && !(await broker.replies.exists(name))) throw vhost.definitions.missing("queue", name);
      return { name: "queue.declare-ok", queue: name, messageCount: 0, consumerCount: 1 };
    }
    if (!method.passive) {
      // A name that the broker has yet to choose is judged by one like it.
      const guarded = name || `amq.gen-${randomToken(16)}`;
      access.check("configure", "queue", guarded);
      const deadLetter = (what: string): string | undefined => textOf(method.arguments.get(`x-dead-letter-${what}`));
      await this.checkOnward("queue", guarded, deadLetter("exchange"), deadLetter("routing-key"));
      // Noted beforehand too, since a declaration whose reply is lost may still have been made.
      if (method.exclusive && name) exclusiveQueues.add(name);
    }
    await returnReadAhead(vhost, name);
    const { definition, ready, consumers } = await (method.passive
      ? vhost.queues.check(name, id)
      : vhost.queues.declare({ ...method, name }, id));
    if (definition.owner === id) exclusiveQueues.add(definition.name);
    return { name: "queue.declare-ok", queue: definition.name, messageCount: ready, consumerCount: consumers };
  }

  /** Creating something that passes messages on to an exchange takes the permissions of a binding to it. */
  private async checkOnward(type: "queue" | "exchange", name: string, target?: string, key?: string): Promise<void> {
    const { vhost, access } = this.client;
    if (target === undefined) return;
    if (!access.restrictsTopics && access.allows("read", name) && access.allows("write", target)) return;
    await vhost.refresh();
    if (!vhost.definitions[`${type}s`].has(name)) access.checkOnward(type, name, target, key);
  }

  private async changeBinding(method: BindingMethod): Promise<void> {
    const { vhost, access, id } = this.client;
    const isQueue = "queue" in method;
    const destinationType = isQueue ? "queue" : "exchange";
    const source = isQueue ? method.exchange : method.source;
    const destination = isQueue ? this.queueName(method.queue) : method.destination;
    const routingKey = isQueue && !method.queue && !method.routingKey ? destination : method.routingKey;
    const binding = { source, destinationType, destination, routingKey, arguments: method.arguments } as const;
    await access.refresh();
    access.checkBinding(binding);
    await vhost.bindings[method.name.endsWith(".bind") ? "add" : "remove"](binding, id);
  }
}
