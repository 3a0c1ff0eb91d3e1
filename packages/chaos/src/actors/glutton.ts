import { once } from "node:events";
import type { Socket } from "node:net";
import { connect } from "amqplib";
import type { Stage } from "./stage.js";

const BODY = Buffer.alloc(8192);

/** A consumer with no prefetch limit that never reads its socket, and a publisher that never waits for a confirm. */
export async function gorge(stage: Stage): Promise<void> {
  const { id, amqpUrl } = stage.assignment;
  const [deaf, flood] = await Promise.all([connect(amqpUrl), connect(amqpUrl)]);
  const queue = `glutton.${id}`;
  const listener = await deaf.createChannel();
  await listener.assertQueue(queue, { exclusive: true, maxLength: 500 });
  await listener.consume(queue, () => {}, { noAck: true });
  const { stream } = deaf.connection as unknown as { stream: Socket };
  stream.removeAllListeners("readable").removeAllListeners("data").pause();

  const channel = await flood.createConfirmChannel();
  while (!stage.isStopping) {
    if (!channel.sendToQueue(queue, BODY)) await once(channel, "drain");
  }
}
