import type { AccessControl, Admin } from "@warrenmq/admin";
import type { Broker } from "@warrenmq/core";
import type { History } from "./statistics/history.js";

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
  history: History;
  listeners: Listener[];
  /** Only the server that embeds Redis can see its disk. Publishers are blocked while less is free than needed. */
  diskRoom?(): { freeBytes: number; neededBytes: number } | undefined;
  /** The server is shutting down, and should get no new clients. */
  isDraining: boolean;
}
