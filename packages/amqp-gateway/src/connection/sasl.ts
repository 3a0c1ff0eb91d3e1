import { AmqpError, decodeTable, textOf, Writer } from "@warrenmq/wire";

export interface Credentials {
  readonly user: string;
  readonly password: string;
}

type Mechanism = (response: Buffer) => Credentials | undefined;

const MECHANISMS = new Map<string, Mechanism>([
  ["PLAIN", plain],
  ["AMQPLAIN", amqplain],
  // As in RabbitMQ, this is the guest login, and works only where that does.
  ["ANONYMOUS", () => ({ user: "guest", password: "guest" })],
]);

export const MECHANISM_NAMES: string = [...MECHANISMS.keys()].join(" ");

/** An identity to act as, which is ignored, then the user and the password, with NULs between. */
function plain(response: Buffer): Credentials | undefined {
  const [, user, password, ...rest] = response.toString().split("\0");
  return user === undefined || password === undefined || rest.length > 0 ? undefined : { user, password };
}

/** A field table without its length prefix. */
function amqplain(response: Buffer): Credentials | undefined {
  const writer = new Writer();
  writer.longString(response);
  const table = decodeTable(writer.finish());
  const user = textOf(table.get("LOGIN"));
  const password = textOf(table.get("PASSWORD"));
  return user === undefined || password === undefined ? undefined : { user, password };
}

export function readCredentials(mechanism: string, response: Buffer): Credentials {
  const read = MECHANISMS.get(mechanism);
  if (!read) throw new AmqpError("COMMAND_INVALID", `unknown authentication mechanism '${mechanism}'`);
  const credentials = read(response);
  if (!credentials) throw new AmqpError("SYNTAX_ERROR", `the ${mechanism} response has no user name and password`);
  return credentials;
}
