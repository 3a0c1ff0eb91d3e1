import { runMqctl } from "./program.js";

// A reader such as `head` may stop early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});

process.exitCode = await runMqctl(process.argv.slice(2), process, (stop) => {
  process.once("SIGINT", stop).once("SIGTERM", stop);
});
