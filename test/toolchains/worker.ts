// A user's program, which install.test.ts builds in several ways. It must be valid as CommonJS and as an ES module.
import { connect, defineQueue, type Message, WarrenError } from "warrenmq";
import type { TestBroker } from "warrenmq/testing";

async function main(url: string, name: string) {
  const broker = await connect(url, { logger: false });
  const queue = defineQueue(name, { retry: { maxAttempts: 2, initialDelayMs: 1 } });
  let onHandled: (message: Message) => void;
  const handled = new Promise<Message>((resolve) => {
    onHandled = resolve;
  });
  await broker.consume(queue, (message) => {
    if (message.attempt === 1) throw new Error("not yet");
    onHandled(message);
  });
  await broker.send(queue, "hello");
  const { body, attempt } = await handled;
  broker satisfies Pick<TestBroker, "send">;
  // @ts-expect-error With no types, this would compile.
  broker.noSuchMember;
  const failure = await broker.send("missing", 1).catch((error) => error instanceof WarrenError && error.code);
  await broker.schedule(name, { cron: "0 0 29 2 *" }).send(queue, "leap");
  await broker.close();
  console.log(`${body} on attempt ${attempt}, then ${failure}`);
}

void main(String(process.argv[2]), String(process.argv[3]));
