import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

export interface Certificate {
  /** Self-signed, so it is its own authority. */
  certFile: string;
  keyFile: string;
}

/** Writes a certificate into `directory`, by default for 127.0.0.1 and localhost. */
export async function createCertificate(directory: string, names = "IP:127.0.0.1,DNS:localhost"): Promise<Certificate> {
  const certFile = join(directory, "cert.pem");
  const keyFile = join(directory, "key.pem");
  await promisify(execFile)("openssl", [
    ...["req", "-x509", "-nodes", "-days", "2", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"],
    ...["-subj", "/CN=localhost", "-addext", `subjectAltName=${names}`],
    ...["-keyout", keyFile, "-out", certFile],
  ]);
  return { certFile, keyFile };
}
