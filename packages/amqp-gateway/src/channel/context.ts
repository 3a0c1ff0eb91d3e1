import type { VhostAccess } from "@warrenmq/admin";
import type { Logger } from "@warrenmq/base";
import type { Broker, Traffic, Vhost } from "@warrenmq/core";
import type { Content, Method, MethodName } from "@warrenmq/wire";
import type { AmqpSocket } from "../connection/amqp-socket.js";
import type { ExclusiveQueues } from "../connection/exclusive-queues.js";
import type { Firehose } from "../firehose.js";
import type { GatewayLimits } from "../limits.js";

/** What a channel knows of its connection. */
export interface Client {
  /** Unique for all time, unlike the name. It owns the connection's exclusive queues. */
  readonly id: string;
  readonly name: string;
  readonly broker: Broker;
  readonly logger: Logger;
  readonly vhost: Vhost;
  readonly access: VhostAccess;
  readonly limits: GatewayLimits;
  readonly socket: AmqpSocket;
  readonly exclusiveQueues: ExclusiveQueues;
  /** Only while the vhost is traced. */
  readonly firehose: Firehose | undefined;
  /** False from the moment either side starts to close it. */
  readonly isOpen: boolean;
  /** The client library's name, as it gave it. */
  readonly product: string | undefined;
  supports(capability: string): boolean;
  /** Called for each message on its way to Redis. */
  onPublish(): void;
  onChannelClosed(number: number): void;
  fail(error: unknown, method?: MethodName): void;
}

/** What the parts of a channel know of it. */
export interface ChannelContext {
  readonly number: number;
  readonly name: string;
  readonly client: Client;
  readonly traffic: Traffic;
  send(method: Method, content?: Content): void;
  /** Closes the channel or the connection, whichever the error calls for. */
  fail(error: unknown, method?: MethodName): void;
}
