// A NestJS worker that sends emails. On SIGTERM it finishes its jobs, and then disconnects.
import "reflect-metadata";
import { setTimeout as sleep } from "node:timers/promises";
import { Global, Inject, Injectable, Logger, Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { type Connection, type Consumer, connect, defineQueue, type MessageIn } from "warrenmq";
import { z } from "zod";

const BROKER = Symbol("broker");
const emails = defineQueue("emails", { schema: z.object({ to: z.email() }) });

@Global()
@Module({ providers: [{ provide: BROKER, useFactory: () => connect() }], exports: [BROKER] })
class BrokerModule {
  @Inject(BROKER) private readonly broker!: Connection;

  // The last hook, so requests and other hooks can publish until they end.
  onApplicationShutdown() {
    return this.broker.close();
  }
}

@Injectable()
class Mailer {
  @Inject(BROKER) private readonly broker!: Connection;
  private readonly logger = new Logger(Mailer.name);
  private consumer?: Consumer;

  // Every module is ready by now.
  async onApplicationBootstrap() {
    this.consumer = await this.broker.consume(emails, { concurrency: 10 }, (message) => this.send(message));
  }

  // The first hook, so jobs end before what they use is taken down.
  onModuleDestroy() {
    return this.consumer?.close();
  }

  async send({ body, signal }: MessageIn<typeof emails>) {
    this.logger.log(`sending to ${body.to}`);
    await sleep(500, undefined, { signal });
    this.logger.log(`sent to ${body.to}`);
  }
}

@Module({ imports: [BrokerModule], providers: [Mailer] })
class AppModule {}

const app = await NestFactory.createApplicationContext(AppModule);
app.enableShutdownHooks();
