import { setTimeout as sleep } from "node:timers/promises";
import type { Client, Endpoint, Publish, Topology } from "../clients/client.js";
import { connectClient, connectRouting } from "../clients/connect.js";
import { messageOptionsOf, routingKeysOf, type Workload } from "../workload.js";
import { newBody, nowUs, SENT_AT, SEQUENCE_AT, writeNumber } from "./body.js";
import type { Span } from "./tally.js";

export interface Plan {
  readonly endpoint: Endpoint;
  readonly workload: Workload;
  readonly topology: Topology;
}

/** Performs the operations of a span, and resolves when the broker has answered them all. */
export type Sender = (span: Span) => Promise<void>;

/** Takes a connection into its caller's care, to be closed later. */
type Keep = <C extends Client>(connecting: Promise<C>) => Promise<C>;

const several = <T>(count: number, make: () => Promise<T>): Promise<T[]> =>
  Promise.all(Array.from({ length: count }, make));

async function flow({ endpoint, workload, topology }: Plan, keep: Keep): Promise<Sender> {
  const publishers = await several(workload.publishers, async () =>
    (await keep(connectClient(endpoint))).publisher(topology, workload),
  );
  const keys = routingKeysOf(workload);
  const options = messageOptionsOf(workload);
  const { perSecond, inFlight, bodyBytes } = workload;
  // A body is used again only after its confirm, since a client may hold on to it until then.
  const bodies = Array.from({ length: inFlight * publishers.length }, () => newBody(bodyBytes));
  const publisherOf = (index: number): Publish => publishers[index % publishers.length] as Publish;

  return ({ first, count }) =>
    new Promise((resolve, reject) => {
      let sent = 0;
      let unconfirmed = count;
      const send = (publish: Publish, body: Buffer, confirmed: (error?: unknown) => void): void => {
        const sequence = first + sent++;
        writeNumber(body, SEQUENCE_AT, sequence);
        publish(keys[sequence % keys.length] as string, body, options?.(sequence), confirmed);
      };
      const tick = (error?: unknown): void => {
        if (error) reject(error);
        else if (--unconfirmed === 0) resolve();
      };

      const keepWindowFull = (): void => {
        for (const [index, body] of bodies.slice(0, count).entries()) {
          const publish = publisherOf(index);
          const confirmed = (error?: unknown): void => {
            tick(error);
            if (!error && sent < count) send(publish, body, confirmed);
          };
          if (sent < count) send(publish, body, confirmed);
        }
      };
      // Open loop: a slow broker does not slow the sender, so its stalls count in full.
      const keepPace = async (rate: number): Promise<void> => {
        for (const startedAtUs = nowUs(); sent < count; await sleep(1)) {
          const due = Math.min(count, ((nowUs() - startedAtUs) * rate) / 1e6);
          while (sent < due) {
            const body = Buffer.from(bodies[0] as Buffer);
            writeNumber(body, SENT_AT, nowUs());
            send(publisherOf(sent), body, tick);
          }
        }
      };

      if (perSecond) keepPace(perSecond).catch(reject);
      else keepWindowFull();
    });
}

/** Each lane takes the next operation as soon as it has finished its last. */
function inLanes(lanes: ((sequence: number) => Promise<void>)[]): Sender {
  return async ({ first, count }) => {
    let next = first;
    await Promise.all(
      lanes.map(async (operate) => {
        while (next < first + count) await operate(next++);
      }),
    );
  };
}

async function request({ endpoint, workload, topology }: Plan, keep: Keep): Promise<Sender> {
  const call = await (await keep(connectRouting(endpoint))).caller(String(topology.queues[0]?.name));
  return inLanes(
    Array.from({ length: workload.inFlight }, () => {
      const body = newBody(workload.bodyBytes);
      return async (sequence) => {
        writeNumber(body, SEQUENCE_AT, sequence);
        if (!body.equals(await call(body))) throw new Error(`request ${sequence} got another's reply`);
      };
    }),
  );
}

async function churn({ endpoint, workload, topology: { exchange } }: Plan, keep: Keep): Promise<Sender> {
  const clients = await several(workload.inFlight, () => keep(connectRouting(endpoint)));
  return inLanes(clients.map((client) => (sequence) => client.churn(exchange, `${exchange}-brief-${sequence}`)));
}

async function connect({ endpoint, workload }: Plan): Promise<Sender> {
  const openAndClose = async (): Promise<void> => (await connectClient(endpoint)).close();
  return inLanes(Array.from({ length: workload.inFlight }, () => openAndClose));
}

export const openSender = (plan: Plan, keep: Keep): Promise<Sender> =>
  ({ flow, request, churn, connect })[plan.workload.kind](plan, keep);
