import { execFileSync } from "node:child_process";
import { X509Certificate } from "node:crypto";
import { once } from "node:events";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import { Admin } from "@warrenmq/admin";
import { CERTIFICATE_NAMES } from "@warrenmq/amqp-gateway";
import { Broker } from "@warrenmq/core";
import { eventually, startRedis } from "@warrenmq/testkit";
import { credentials } from "amqplib";
import { afterAll, beforeAll, expect, test } from "vitest";
import { open, start } from "./support.js";

const directory = mkdtempSync(join(tmpdir(), "warren-certificates-"));
const path = (name) => join(directory, name);
const read = (name) => readFileSync(path(name), "utf8");
const openssl = (words, ...more) =>
  execFileSync("openssl", [...words.split(" "), ...more], { cwd: directory, stdio: "pipe" });

function issue(name, subject, authority?, altNames = "IP:127.0.0.1") {
  const key = `-nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -keyout ${name}.key`;
  const signer = authority ? ` -CA ${authority}.pem -CAkey ${authority}.key` : "";
  openssl(
    `req -x509 -utf8 -days 2 ${key} -out ${name}.pem${signer}`,
    "-subj",
    subject,
    "-addext",
    `subjectAltName=${altNames}`,
  );
}

function writeRevocations(...names) {
  writeFileSync(path("index"), "");
  writeFileSync(path("ca.conf"), "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n");
  const ca = "ca -config ca.conf -cert ca.pem -keyfile ca.key";
  for (const name of names) openssl(`${ca} -revoke ${name}.pem`);
  openssl(`${ca} -gencrl -crldays 2 -out crl.pem`);
}

let redis: Awaited<ReturnType<typeof startRedis>>;
let broker: Broker;

beforeAll(async () => {
  issue("ca", "/CN=Authority");
  issue("server", "/CN=server", "ca");
  issue("renewed", "/CN=renewed", "ca");
  issue("billing", "/O=Shop/CN=billing", "ca");
  issue("unknown", "/O=Shop/CN=unknown", "ca");
  issue("forged", "/O=Shop/CN=billing");
  redis = await startRedis();
  broker = await Broker.open(redis.url);
  const { users, permissions } = new Admin(broker);
  await users.seedDefault();
  for (const user of ["CN=billing,O=Shop", "billing"]) {
    await users.add(user, { password: "" });
    await permissions.set({ user, vhost: "/", configure: "^billing", write: ".*", read: "^billing" });
  }
});

afterAll(async () => {
  await broker?.close();
  await redis?.stop();
  rmSync(directory, { recursive: true });
});

function startWith(server, ...args) {
  const files = ["--tls-cert", path(`${server}.pem`), "--tls-key", path(`${server}.key`), "--tls-ca", path("ca.pem")];
  return start({ redis: redis.url, args: [...files, ...args] });
}

const holding = (name?) => ({
  ca: read("ca.pem"),
  ...(name && { cert: read(`${name}.pem`), key: read(`${name}.key`) }),
});
const external = (warren, name?) => open(warren.amqpUrl, { ...holding(name), credentials: credentials.external() });
const logged = (warren, text) => eventually(() => JSON.stringify(warren.log).includes(text));

test("a certificate logs in as the user that it names, and no client gets in without one", async () => {
  const warren = await startWith("server");
  const client = await external(warren, "billing");
  await client.put("billing", "paid");
  expect(await client.take("billing")).toBe("paid");
  expect(await new Admin(broker).clients.connections()).toMatchObject([
    { user: "CN=billing,O=Shop", auth_mechanism: "EXTERNAL" },
  ]);

  await expect(external(warren, "unknown")).rejects.toThrow("ACCESS_REFUSED");
  await logged(warren, "no user 'CN=unknown,O=Shop'");
  await expect(external(warren, "forged")).rejects.toThrow();
  await logged(warren, "its certificate is refused");
  await expect(open(warren.amqpUrl, holding())).rejects.toThrow();
  await logged(warren, "it has no certificate");
  await open(warren.amqpUrl, holding("unknown"));
});

test("where certificates are optional, a password needs none, but EXTERNAL does and a bad one is refused", async () => {
  const warren = await startWith("server", "--tls-client-cert", "optional", "--tls-login-from", "common_name");
  await external(warren, "billing");
  expect(await new Admin(broker).clients.connections()).toMatchObject([{ user: "billing" }]);
  await open(warren.amqpUrl, holding());
  await expect(external(warren)).rejects.toThrow("ACCESS_REFUSED");
  await expect(open(warren.amqpUrl, holding("forged"))).rejects.toThrow();
});

test("names are read from a certificate as RFC 4514 spells them, and cannot pose as one another", () => {
  issue(
    "odd",
    "/DC=shop/O=Café, Inc/CN=a,O=b",
    "ca",
    "DNS:one.test,DNS:two.test,email:a@shop.test,URI:spiffe://shop/a",
  );
  const certificate = new X509Certificate(read("odd.pem"));
  expect(Object.values(CERTIFICATE_NAMES).map((nameIn) => nameIn(certificate))).toEqual([
    "CN=a\\,O=b,O=Caf\\C3\\A9\\, Inc,DC=shop",
    "a,O=b",
    "one.test",
    "a@shop.test",
    "spiffe://shop/a",
  ]);
});

test.each(["1", "2"])("with --workers %s, renewals and revocations need no restart", async (workers) => {
  const install = (name, suffix) => copyFileSync(path(`${name}.${suffix}`), path(`live.${suffix}`));
  for (const suffix of ["pem", "key"]) install("server", suffix);
  writeRevocations();
  const warren = await startWith("live", "--tls-crl", path("crl.pem"), "--workers", workers);
  const served = () =>
    Promise.all(
      [warren.amqpUrl, warren.amqpUrl, warren.httpUrl].map(async (url) => {
        const socket = connectTls({ host: "127.0.0.1", port: Number(new URL(url).port), ...holding("billing") });
        await once(socket, "secureConnect");
        const name = socket.getPeerCertificate().subject.CN;
        socket.destroy();
        return name;
      }),
    );
  const veteran = await external(warren, "billing");

  install("renewed", "pem");
  await logged(warren, "Keeping the TLS files");
  expect(await served()).toEqual(["server", "server", "server"]);

  writeRevocations("billing");
  install("renewed", "key");
  await eventually(() => warren.log.filter(({ msg }) => msg === "Reloaded the TLS files").length > Number(workers));
  expect(await served()).toEqual(["renewed", "renewed", "renewed"]);
  await expect(external(warren, "billing")).rejects.toThrow();
  await logged(warren, "CERT_REVOKED");
  await open(warren.amqpUrl, holding("unknown"));
  await veteran.put("billing.old", "still here");
});
