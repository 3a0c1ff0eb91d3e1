import type { X509Certificate } from "node:crypto";

/** Where OpenSSL's names for a subject's attributes differ from RabbitMQ's by more than their case. */
const ATTRIBUTE_NAMES: Readonly<Record<string, string>> = {
  GN: "GIVENNAME",
  street: "2.5.4.9",
  postalCode: "2.5.4.17",
};

/** RFC 4514, spelled as RabbitMQ spells it, so that its users keep their names. */
function distinguishedName({ subject = "" }: X509Certificate): string {
  const attribute = (text: string): string =>
    text.replace(/^[^=]+/, (name) => ATTRIBUTE_NAMES[name] ?? name.toUpperCase());
  const escapeBytes = (text: string): string => encodeURIComponent(text).replaceAll("%", "\\");
  const parts = subject.split("\n").map((part) => part.split(" + ").map(attribute).join("+"));
  return parts
    .reverse()
    .join(",")
    .replace(/\P{ASCII}+/gu, escapeBytes);
}

function commonName(certificate: X509Certificate): string {
  return [certificate.toLegacyObject().subject?.CN ?? []].flat().join(",");
}

/** The first of its type. Node writes a value that holds a comma as JSON, with the comma escaped. */
function alternativeName(type: string): (certificate: X509Certificate) => string {
  return ({ subjectAltName = "" }) => {
    const entry = subjectAltName.split(", ").find((each) => each.startsWith(`${type}:`));
    const value = entry?.slice(type.length + 1) ?? "";
    return value.startsWith('"') ? JSON.parse(value) : value;
  };
}

/** The parts of a client's certificate that can name its user. Each gives "" if the certificate lacks it. */
export const CERTIFICATE_NAMES = {
  distinguished_name: distinguishedName,
  common_name: commonName,
  dns: alternativeName("DNS"),
  email: alternativeName("email"),
  uri: alternativeName("URI"),
} as const;

export type CertificateName = keyof typeof CERTIFICATE_NAMES;
