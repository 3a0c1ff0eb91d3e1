import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { startRedis, startWarren } from "@warrenmq/testkit";
import { expect, onTestFinished, test } from "vitest";

const aFile = fileURLToPath(import.meta.url);

test.each([
  [{ args: ["--amqp-port", "70000"] }, "Give a whole number from 0 to 65535"],
  [{ args: ["--max-memory", "512"] }, "at least 16mb"],
  [{ env: { WARREN_HOST: "" } }, /WARREN_HOST.*Give a value/],
  [{ env: { WARREN_DEFAULT_USER: "ops" } }, "give both WARREN_DEFAULT_USER and WARREN_DEFAULT_PASS"],
  [{ args: ["--tls-cert", aFile] }, "TLS needs both"],
  [{ args: ["--tls-cert", aFile, "--tls-key", aFile] }, "must be a PEM certificate"],
  [{ args: ["--tls-crl", aFile] }, "need --tls-ca"],
  [{ args: ["--max-message-bytes", "17mb"] }, "at most 16mb"],
  [{ args: ["--oauth-issuer", "https://login.test"] }, "needs both --oauth-issuer and --oauth-audience"],
  [{ args: ["--oauth-jwks-url", "http://login.test/keys"] }, "Give an https address"],
  [{ args: ["--oauth-algorithms", "HS256"] }, "Allowed choices are RS256"],
  [{ args: ["--data-dir", aFile] }, `cannot use ${aFile} as the data directory`],
  [{ args: ["--redis-server", "no-such-redis"] }, "no-such-redis was not found. Install Redis"],
])("refuses %j", async (options, reason) => {
  await expect(startWarren(options)).rejects.toThrow(reason);
});

test.each([["--redis-port"], ["--amqp-port"], ["--http-port"], ["--amqp-port", "--workers", "2"]])(
  "names a taken %s",
  async (flag, ...more) => {
    const squatter = createServer().listen(0, "127.0.0.1");
    onTestFinished(() => void squatter.close());
    await once(squatter, "listening");
    const { port } = squatter.address() as AddressInfo;
    await expect(startWarren({ args: [flag, String(port), ...more] })).rejects.toThrow(
      `exited with 1: warren: port ${port} on 127.0.0.1 is already in use. Stop the program that has it, or choose another with ${flag}\n`,
    );
  },
);

test("refuses a Redis that could lose confirmed messages", async () => {
  const redis = await startRedis({ config: { appendfsync: "everysec" } });
  onTestFinished(() => redis.stop());
  await expect(startWarren({ redis: redis.url })).rejects.toThrow(/exited with 1: warren: .*appendfsync/s);
});
