import type { AccessControl, Identity } from "@warrenmq/admin";
import { AmqpError, decodeTable, textOf, Writer } from "@warrenmq/wire";
import type { AmqpSocket } from "./amqp-socket.js";
import { CERTIFICATE_NAMES, type CertificateName } from "./certificate.js";

interface Credentials {
  readonly user: string;
  readonly password: string;
}

const PASSWORD_MECHANISMS = new Map<string, (response: Buffer) => Credentials | undefined>([
  ["PLAIN", plain],
  ["AMQPLAIN", amqplain],
  // As in RabbitMQ, this is the guest login, and works only where that does.
  ["ANONYMOUS", () => ({ user: "guest", password: "guest" })],
]);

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

/** The ways to log in to one gateway: by password, by a token in its place, or by a client certificate. */
export class Sasl {
  readonly mechanisms: Buffer;

  constructor(
    private readonly accessControl: AccessControl,
    /** Given only where the listener verifies clients' certificates. */
    private readonly loginFrom: CertificateName | undefined,
  ) {
    this.mechanisms = Buffer.from([...PASSWORD_MECHANISMS.keys(), ...(loginFrom ? ["EXTERNAL"] : [])].join(" "));
  }

  /** Resolves with who the client is, or with why it is refused, which is for the log alone. */
  async login(mechanism: string, response: Buffer, socket: AmqpSocket): Promise<Identity | string> {
    const { accessControl, loginFrom } = this;
    if (mechanism === "EXTERNAL" && loginFrom) return this.loginByCertificate(socket, loginFrom);
    const read = PASSWORD_MECHANISMS.get(mechanism);
    if (!read) throw new AmqpError("COMMAND_INVALID", `unknown authentication mechanism '${mechanism}'`);
    const credentials = read(response);
    if (!credentials) throw new AmqpError("SYNTAX_ERROR", `the ${mechanism} response has no user name and password`);
    const { user, password } = credentials;
    if (accessControl.isToken(password))
      return (await accessControl.loginWithToken(password)) ?? "its token is refused";
    const identity = await accessControl.login(user, password, socket.raw.remoteAddress ?? "");
    return identity ?? `no user '${user}' with that password may log in from this address`;
  }

  private async loginByCertificate(
    { raw, certificate }: AmqpSocket,
    loginFrom: CertificateName,
  ): Promise<Identity | string> {
    if (!certificate) return "it has no certificate";
    const user = CERTIFICATE_NAMES[loginFrom](certificate);
    if (user === "") return `its certificate has no ${loginFrom}`;
    const identity = await this.accessControl.userFrom(user, raw.remoteAddress ?? "");
    return identity ?? `no user '${user}' may log in from this address`;
  }
}
