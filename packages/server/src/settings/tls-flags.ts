import { CERTIFICATE_NAMES, type CertificateName } from "@warrenmq/amqp-gateway";
import { WarrenError } from "@warrenmq/base";
import type { Option } from "commander";
import { parseTlsFiles, readTlsFiles, type TlsSettings } from "../tls.js";
import { oneOf, option } from "./options.js";

export interface TlsFlags {
  tlsCert?: string;
  tlsKey?: string;
  tlsCa?: string;
  tlsCrl?: string;
  tlsClientCert?: "required" | "optional";
  tlsLoginFrom?: CertificateName;
}

export function tlsOptions(): Option[] {
  const names = Object.keys(CERTIFICATE_NAMES);
  return [
    option("--tls-cert <file>", "a PEM certificate chain; AMQP and HTTP then speak only TLS"),
    option("--tls-key <file>", "its PEM private key"),
    option("--tls-ca <file>", "the authorities of AMQP clients' certificates; allows EXTERNAL logins"),
    option("--tls-crl <file>", "their revocation lists"),
    option("--tls-client-cert <mode>", "required (default) or optional", oneOf(["required", "optional"])),
    option("--tls-login-from <part>", `what names the user: ${names.join(", ")} (default: the first)`, oneOf(names)),
  ];
}

export async function readTls(flags: TlsFlags): Promise<TlsSettings | undefined> {
  const { tlsCert: cert, tlsKey: key, tlsCa: ca, tlsCrl: crl, tlsClientCert, tlsLoginFrom } = flags;
  if (!ca && (crl || tlsClientCert || tlsLoginFrom)) {
    throw new WarrenError("invalid_argument", "--tls-crl, --tls-client-cert and --tls-login-from need --tls-ca");
  }
  if (!cert && !key && !ca) return undefined;
  if (!cert || !key) throw new WarrenError("invalid_argument", "TLS needs both --tls-cert and --tls-key");
  const paths = { cert, key, ca, crl };
  const texts = await readTlsFiles(paths);
  parseTlsFiles({ paths, texts });
  const loginFrom = tlsLoginFrom ?? "distinguished_name";
  return { paths, texts, requiresClientCertificate: tlsClientCert !== "optional", loginFrom };
}
