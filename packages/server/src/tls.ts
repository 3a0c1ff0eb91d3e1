import { createPrivateKey, X509Certificate } from "node:crypto";
import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { createSecureContext } from "node:tls";
import { isDeepStrictEqual } from "node:util";
import type { CertificateName } from "@warrenmq/amqp-gateway";
import { type Logger, WarrenError } from "@warrenmq/base";
import type { Part } from "./lifecycle.js";

/** Reading the files again notices every way to replace them, such as Kubernetes's swap of a symbolic link. */
const RELOAD_INTERVAL_MS = 1000;

/** Four paths, or the texts at them. */
export interface TlsFiles {
  readonly cert: string;
  readonly key: string;
  /** The authorities of clients' certificates. */
  readonly ca?: string;
  readonly crl?: string;
}

/** What the files hold, as Node takes it. */
export interface TlsContents {
  readonly cert: string;
  readonly key: string;
  readonly ca?: string[];
  readonly crl?: string[];
}

export interface TlsSettings {
  readonly paths: TlsFiles;
  /** As of the start. */
  readonly texts: TlsFiles;
  readonly requiresClientCertificate: boolean;
  readonly loginFrom: CertificateName;
}

export async function readTlsFiles(paths: TlsFiles): Promise<TlsFiles> {
  const read = async ([name, path]: [string, string | undefined]): Promise<[string, string | undefined]> => {
    try {
      return [name, path && (await readFile(path, "utf8"))];
    } catch (cause) {
      throw new WarrenError("invalid_argument", `--tls-${name} ${path} cannot be read (${(cause as Error).message})`);
    }
  };
  return Object.fromEntries(await Promise.all(Object.entries(paths).map(read))) as unknown as TlsFiles;
}

function explained<T>(requirement: string, parse: () => T): T {
  try {
    return parse();
  } catch (cause) {
    throw new WarrenError("invalid_argument", `${requirement} (${(cause as Error).message})`);
  }
}

/** Node passes over what it cannot parse in a list of authorities, and reads only the first of several CRLs. */
function splitBlocks(text: string | undefined, label: string, check: (block: string) => unknown): string[] | undefined {
  if (text === undefined) return undefined;
  const blocks = text.match(new RegExp(`-----BEGIN ${label}-----[^-]*(-----END ${label}-----)?`, "g"));
  if (!blocks) throw new Error("it holds none");
  for (const block of blocks) check(block);
  return blocks;
}

export function parseTlsFiles({ paths, texts }: Pick<TlsSettings, "paths" | "texts">): TlsContents {
  const { cert, key } = texts;
  explained(
    `--tls-cert ${paths.cert} and --tls-key ${paths.key} must be a PEM certificate and its unencrypted key`,
    () => {
      if (cert === "" || key === "") throw new Error("a file is empty");
      createSecureContext({ cert, key });
      // OpenSSL does not compare a certificate with a key of another type.
      if (!new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))) throw new Error("they do not match");
    },
  );
  const ca = explained(`--tls-ca ${paths.ca} must hold PEM certificates`, () =>
    splitBlocks(texts.ca, "CERTIFICATE", (block) => new X509Certificate(block)),
  );
  const crl = explained(`--tls-crl ${paths.crl} must hold PEM revocation lists`, () =>
    splitBlocks(texts.crl, "X509 CRL", (block) => createSecureContext({ crl: block })),
  );
  return { cert, key, ca, crl };
}

/** Calls `use` whenever the files hold something new. While they cannot be used, as halfway through a renewal, it waits. */
export function reloadTls(
  settings: TlsSettings,
  listener: string,
  use: (contents: TlsContents) => void,
  logger: Logger,
): Part {
  let seen: TlsFiles | string = settings.texts;
  let isClosed = false;

  async function reload(): Promise<void> {
    const found = await readTlsFiles(settings.paths).catch(({ message }: Error) => message);
    if (isDeepStrictEqual(found, seen)) return;
    seen = found;
    if (typeof found === "string") throw new Error(found);
    use(parseTlsFiles({ ...settings, texts: found }));
    logger.info({ listener, validTo: new X509Certificate(found.cert).validToDate }, "Reloaded the TLS files");
  }

  async function watch(): Promise<void> {
    while (!isClosed) {
      await reload().catch(({ message }: Error) =>
        logger.warn({ listener, reason: message }, "Keeping the TLS files that were read before"),
      );
      await sleep(RELOAD_INTERVAL_MS, undefined, { ref: false });
    }
  }

  void watch();
  return {
    close(): void {
      isClosed = true;
    },
  };
}
