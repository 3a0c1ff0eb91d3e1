// Prepares the checkout for a command: node scripts/setup.js [test | ci]
import { prepareCheckout } from "./checkout.js";
import { installPrograms, programs, succeeds } from "./programs.js";

const { redis, pika, chromium, compiler, openssl, postgres, prometheus } = programs;
const purpose = process.argv[2];

if (purpose === "ci") {
  prepareCheckout(Object.values(programs));
} else if (purpose === "test") {
  const instruction = installPrograms([redis, pika, chromium, compiler, openssl, postgres, prometheus]);
  // Most tests need only Redis, and can have it from a container.
  if (instruction) console.error(`${instruction}\nUntil then, the tests that need it will fail.`);
  if (!succeeds(redis.probe) && !succeeds(["docker", "info"])) process.exit(1);
  prepareCheckout([]);
} else {
  prepareCheckout([redis]);
}
