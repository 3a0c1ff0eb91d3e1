import type { RunningBroker } from "./brokers/broker.js";
import { startNats } from "./brokers/nats.js";
import { startBullmqRedis, startWarrenBroker } from "./brokers/on-redis.js";
import { startRabbitmq } from "./brokers/rabbitmq.js";
import type { Endpoint } from "./clients/client.js";

export interface PeerSources {
  readonly rabbitmq: string;
  readonly nats: string;
}

const BROKERS = {
  warren: () => startWarrenBroker(),
  rabbitmq: (sources) => startRabbitmq(sources.rabbitmq),
  bullmq: startBullmqRedis,
  nats: (sources) => startNats(sources.nats),
} satisfies Record<string, (sources: PeerSources) => Promise<RunningBroker>>;

interface Subject extends Omit<Endpoint, "url"> {
  readonly title: string;
  readonly broker: keyof typeof BROKERS;
}

export const SUBJECTS = {
  sdk: { title: "Warren SDK", broker: "warren", client: "sdk" },
  amqp: { title: "Warren AMQP", broker: "warren", client: "amqp" },
  classic: { title: "RabbitMQ classic", broker: "rabbitmq", client: "amqp", queueType: "classic" },
  quorum: { title: "RabbitMQ quorum", broker: "rabbitmq", client: "amqp", queueType: "quorum" },
  bullmq: { title: "BullMQ", broker: "bullmq", client: "bullmq" },
  jetstream: { title: "NATS JetStream", broker: "nats", client: "jetstream" },
} satisfies Record<string, Subject>;

export type SubjectName = keyof typeof SUBJECTS;

export const isWarren = (name: SubjectName): boolean => SUBJECTS[name].broker === "warren";

/** A subject that is ready to be measured. */
export interface Target {
  readonly broker: RunningBroker;
  readonly endpoint: Endpoint;
}

export function targetOf(name: SubjectName, broker: RunningBroker): Target {
  const { client, queueType }: Subject = SUBJECTS[name];
  return { broker, endpoint: { client, queueType, url: (client === "sdk" && broker.redisUrl) || broker.url } };
}

/** Starts each broker when a subject first needs it, and keeps it for the whole run. */
export class Brokers {
  readonly #started = new Map<keyof typeof BROKERS, Promise<RunningBroker>>();
  #stopping: Promise<unknown> | undefined;

  constructor(private readonly sources: PeerSources) {}

  async target(name: SubjectName): Promise<Target> {
    if (this.#stopping !== undefined) throw new Error("the run was stopped");
    const kind = SUBJECTS[name].broker;
    const broker = this.#started.get(kind) ?? BROKERS[kind](this.sources);
    this.#started.set(kind, broker);
    return targetOf(name, await broker);
  }

  async running(): Promise<RunningBroker[]> {
    const outcomes = await Promise.allSettled(this.#started.values());
    return outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
  }

  stop(): Promise<unknown> {
    this.#stopping ??= this.running().then((running) => Promise.all(running.map((broker) => broker.stop())));
    return this.#stopping;
  }
}
