import { type Logger, randomToken, warnUnlessClosed } from "@warrenmq/base";
import type { Listening, RedisClient } from "@warrenmq/redis";
import { answerChannel, questionChannel } from "../keys.js";

const DEFAULT_TIMEOUT_MS = 2000;

interface Question {
  readonly id: string;
  readonly from: string;
  readonly topic: string;
  readonly payload: unknown;
}

type Responder = (payload: never) => unknown;

/** Asks all live processes about what only they know, such as their open connections. Payloads are JSON. */
export class Bus {
  private readonly id = randomToken();
  private readonly responders = new Map<Responder, string>();
  private readonly asking = new Map<string, (answers: unknown[]) => void>();
  private questions: Listening | undefined;
  private answers: Listening | undefined;

  constructor(
    private readonly redis: RedisClient,
    private readonly logger: Logger,
  ) {}

  /** Questions reach `responder` from when `ready` resolves until `stop` is called. */
  answer<Payload>(topic: string, responder: (payload: Payload) => unknown): { ready: Promise<void>; stop(): void } {
    this.responders.set(responder, topic);
    this.questions ??= this.redis.listen(questionChannel, {
      onMessage: (message) =>
        void this.respond(message).catch(warnUnlessClosed(this.logger, "Could not answer a peer")),
    });
    return { ready: this.questions.ready, stop: () => void this.responders.delete(responder) };
  }

  /** One answer from each responder to the topic, in any process. One that is stalled past the timeout is left out. */
  async ask<Answer>(topic: string, payload: unknown, timeoutMs: number = DEFAULT_TIMEOUT_MS): Promise<Answer[]> {
    this.answers ??= this.redis.listen(answerChannel(this.id), {
      onMessage: (message) => {
        const { id, answers } = JSON.parse(message.toString());
        this.asking.get(id)?.(answers);
      },
    });
    await this.answers.ready;
    const question: Question = { id: randomToken(), from: this.id, topic, payload };
    const heard: unknown[][] = [];
    let timer: NodeJS.Timeout | undefined;
    try {
      await new Promise<void>((resolve, reject) => {
        let expected = Number.POSITIVE_INFINITY;
        this.asking.set(question.id, (answers) => heard.push(answers) >= expected && resolve());
        this.publish(questionChannel, question).then((listeners) => {
          expected = listeners;
          if (heard.length >= expected) resolve();
          else timer = setTimeout(resolve, timeoutMs);
        }, reject);
      });
    } finally {
      clearTimeout(timer);
      this.asking.delete(question.id);
    }
    return heard.flat() as Answer[];
  }

  private async respond(message: Buffer): Promise<void> {
    const { id, from, topic, payload } = JSON.parse(message.toString()) as Question;
    const responders = [...this.responders].filter(([, subject]) => subject === topic);
    const answers = await Promise.all(responders.map(([responder]) => responder(payload as never)));
    await this.publish(answerChannel(from), { id, answers });
  }

  private publish(channel: string, content: unknown): Promise<number> {
    const json = JSON.stringify(content);
    return this.redis.run(channel, {}, (link) => link.command("SPUBLISH", [channel, json]) as Promise<number>);
  }
}
