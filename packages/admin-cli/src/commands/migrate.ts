import { type Command, command, option } from "../command.js";
import type { MigrateOptions } from "../migrate/migrate.js";

export const migrateCommand: Command = command<MigrateOptions>({
  usage: "migrate_from_rabbitmq [amqp_url]",
  summary: "Copy a live RabbitMQ's definitions, then move its messages here",
  details: `The URL defaults to RABBITMQ_URL, which keeps the password out of \`ps\`. Its user must be an administrator.
With -p, or a vhost in the URL, only that vhost and its users are taken.
A message leaves RabbitMQ only after Warren has confirmed it. Interrupt it and run it again at will.`,
  options: [
    option("--management-url <url>", "RabbitMQ's HTTP API (default: the same host, on port 15672 or 15671)"),
    option("--definitions-only", "move no messages").conflicts("messagesOnly"),
    option("--messages-only", "change no definitions"),
    option("--queues <pattern>", "move messages only from the queues that match this regular expression"),
  ],
  interruptible: true,
  async run(context, url?: string) {
    // It brings an AMQP client with it, which no other command should wait for.
    const { migrate } = await import("../migrate/migrate.js");
    await migrate(context, url ?? process.env.RABBITMQ_URL ?? "");
  },
});
