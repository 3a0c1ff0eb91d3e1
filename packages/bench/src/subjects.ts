import type { RunningBroker } from "./brokers/broker.js";
import type { Endpoint } from "./clients/client.js";

interface Subject extends Omit<Endpoint, "url"> {
  readonly title: string;
  readonly broker: "warren" | "rabbitmq" | "bullmq" | "nats";
  /** Whether a confirm waits for an fsync. */
  readonly syncs: boolean;
}

export const SUBJECTS = {
  sdk: { title: "Warren SDK", broker: "warren", client: "sdk", syncs: true },
  amqp: { title: "Warren AMQP", broker: "warren", client: "amqp", syncs: true },
  classic: { title: "RabbitMQ classic", broker: "rabbitmq", client: "amqp", queueType: "classic", syncs: false },
  quorum: { title: "RabbitMQ quorum", broker: "rabbitmq", client: "amqp", queueType: "quorum", syncs: true },
  bullmq: { title: "BullMQ", broker: "bullmq", client: "bullmq", syncs: true },
  jetstream: { title: "NATS JetStream", broker: "nats", client: "jetstream", syncs: false },
} satisfies Record<string, Subject>;

export type SubjectName = keyof typeof SUBJECTS;
export const SUBJECT_NAMES = Object.keys(SUBJECTS) as SubjectName[];

export const isWarren = (name: SubjectName): name is "sdk" | "amqp" => SUBJECTS[name].broker === "warren";

/** A subject that is ready to be measured. */
export interface Target {
  readonly broker: RunningBroker;
  readonly endpoint: Endpoint;
  readonly syncs: boolean;
}

export function targetOf(name: SubjectName, broker: RunningBroker): Target {
  const { client, queueType, syncs }: Subject = SUBJECTS[name];
  const url = (client === "sdk" && broker.redisUrl) || broker.url;
  return { broker, syncs, endpoint: { client, queueType, url } };
}
