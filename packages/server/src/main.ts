import { VERSION } from "@warrenmq/base";
import { explain, Parts, stopAndExit, stopRequested } from "./lifecycle.js";
import { createLogger } from "./log.js";
import { readSettings } from "./settings/settings.js";

function complain(error: unknown): void {
  console.error(`warren: ${explain(error)}`);
}

async function main(): Promise<void> {
  const settings = await readSettings();
  // Loaded only now, so that --help and a mistyped flag are answered at once.
  const { startServer } = await import("./server.js");
  const logger = await createLogger(settings.logLevel);
  const parts = new Parts();
  const stop = stopRequested();

  const serving = startServer(settings, parts, logger).then((addresses) => {
    // Scripts wait for this line, so no log level hides it.
    logger.child({}, { level: "info" }).info({ version: VERSION, ...addresses }, "ready");
    return stop;
  });
  try {
    logger.info({ signal: await Promise.race([stop, serving]) }, "stopping");
  } catch (error) {
    complain(error);
    await stopAndExit(parts, logger, 1);
  }
  await stopAndExit(parts, logger, 0);
}

await main().catch((error: unknown) => {
  complain(error);
  process.exit(1);
});
