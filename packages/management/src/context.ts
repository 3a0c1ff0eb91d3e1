import type { X509Certificate } from "node:crypto";
import type { AccessControl, Admin } from "@warrenmq/admin";
import type { Broker } from "@warrenmq/core";
import type { ClientHistory } from "./statistics/client-history.js";
import type { QueueHistory } from "./statistics/queue-history.js";
import type { TrafficHistory } from "./statistics/traffic-history.js";

export interface Listener {
  protocol: "amqp" | "amqp/ssl" | "http" | "https";
  host: string;
  port: number;
}

/** What the resources work with. */
export interface Context {
  broker: Broker;
  admin: Admin;
  access: AccessControl;
  history: { queues: QueueHistory; traffic: TrafficHistory; clients: ClientHistory };
  listeners: Listener[];
  /** Only the server that embeds Redis can see its disk. Publishers are blocked while less is free than needed. */
  diskRoom?(): { freeBytes: number; neededBytes: number } | undefined;
  /** What the server's ports present, with TLS. */
  certificate: X509Certificate | undefined;
  /** The server is shutting down, and should get no new clients. */
  isDraining: boolean;
}
