import { hashPassword, UnknownUserError, type UserChanges } from "@warrenmq/admin";
import { type Command, type Context, command, option } from "../command.js";
import { EXIT, Failure } from "../failure.js";
import { parseJsonObject, readInput } from "../input.js";
import { sortedJson } from "../output/cells.js";

const MAX_PASSWORD_BYTES = 4096;
const PASSWORD_DETAILS = "Without the password argument it is read from standard input, which keeps it out of `ps`.";
const PRE_HASHED = option("--pre-hashed-password", "the password is a hash, from hash_password here or in RabbitMQ");

async function passwordOf(context: Context, given: string | undefined): Promise<string> {
  if (given !== undefined) return given;
  const password = new TextDecoder()
    .decode(await readInput("-", context.stdin, MAX_PASSWORD_BYTES, context.signal))
    .replace(/\r?\n$/, "");
  if (password === "") throw new Failure(EXIT.usage, "Standard input held no password.");
  return password;
}

async function secretOf(context: Context<{ preHashedPassword?: true }>, given?: string): Promise<UserChanges> {
  const text = await passwordOf(context, given);
  return context.options.preHashedPassword ? { passwordHash: text } : { password: text };
}

export const userCommands: readonly Command[] = [
  command({
    usage: "list_users",
    summary: "List users and their tags",
    async run({ print, admin }) {
      print.banner("Listing users ...");
      const rows = (await (await admin()).users.list()).map(({ name, tags }) => ({ user: name, tags }));
      await print.table(["user", "tags"], rows);
    },
  }),
  command<{ preHashedPassword?: true }>({
    usage: "add_user <user> [password]",
    summary: "Create a user, with no permissions yet",
    details: PASSWORD_DETAILS,
    options: [PRE_HASHED],
    async run(context, user, password) {
      const secret = await secretOf(context, password);
      context.print.banner(`Adding user "${user}" ...`);
      await (await context.admin()).users.add(user, secret);
      context.print.banner(
        "Done. Don't forget to grant the user permissions to some virtual hosts! " +
          "See 'mqctl help set_permissions' to learn more.",
      );
    },
  }),
  command({
    usage: "delete_user <user>",
    summary: "Delete a user with their permissions, and close their connections",
    async run({ print, admin }, user) {
      print.banner(`Deleting user "${user}" ...`);
      await (await admin()).users.delete(user).catch((error: unknown) => {
        if (!(error instanceof UnknownUserError)) throw error;
      });
    },
  }),
  command<{ preHashedPassword?: true }>({
    usage: "change_password <user> [password]",
    summary: "Change a user's password",
    details: PASSWORD_DETAILS,
    options: [PRE_HASHED],
    async run(context, user, password) {
      const secret = await secretOf(context, password);
      context.print.banner(`Changing password for user "${user}" ...`);
      await (await context.admin()).users.update(user, secret);
    },
  }),
  command({
    usage: "clear_password <user>",
    summary: "Remove a user's password, so that they cannot log in",
    async run({ print, admin }, user) {
      print.banner(`Clearing password for user "${user}" ...`);
      await (await admin()).users.update(user, { password: "" });
    },
  }),
  command({
    usage: "authenticate_user <user> [password]",
    summary: "Check a password",
    details: PASSWORD_DETAILS,
    async run(context, user, given) {
      const password = await passwordOf(context, given);
      context.print.banner(`Authenticating user "${user}" ...`);
      if (!(await (await context.admin()).users.authenticate(user, password))) {
        throw new Failure(EXIT.data, `failed to authenticate user "${user}": invalid credentials`);
      }
      context.print.result({ result: "ok" }, "Success");
    },
  }),
  command({
    usage: "hash_password [password]",
    summary: "Print a hash of a password, for a definitions file",
    details: PASSWORD_DETAILS,
    async run(context, given) {
      const hashed = await hashPassword(await passwordOf(context, given));
      context.print.result(hashed, hashed.password_hash);
    },
  }),
  command({
    usage: "set_user_tags <user> [tags...]",
    summary: "Replace a user's tags",
    details: "Tags with a meaning: administrator, monitoring, policymaker, management, impersonator.",
    async run({ print, admin }, user, ...tags) {
      print.banner(`Setting tags for user "${user}" to [${tags.join(", ")}] ...`);
      await (await admin()).users.update(user, { tags });
    },
  }),
  command({
    usage: "set_user_limits <user> <json>",
    summary: "Limit a user's max-connections or max-channels",
    async run({ print, admin }, user, json) {
      print.banner(`Setting user limits to "${json}" for user "${user}" ...`);
      await (await admin()).users.setLimits(user, parseJsonObject(json, "the limits"));
    },
  }),
  command({
    usage: "clear_user_limits <user> <limit>",
    summary: "Lift max-connections, max-channels or all",
    async run({ print, admin }, user, limit) {
      print.banner(`Clearing ${limit === "all" ? "all limits" : `"${limit}" limit`} for user "${user}" ...`);
      await (await admin()).users.clearLimits(user, limit === "all" ? undefined : limit);
    },
  }),
  command<{ user: string; global?: true }>({
    usage: "list_user_limits",
    summary: "Show users' limits",
    options: [option("--user <user>", "whose limits").default("guest"), option("--global", "of all users")],
    async run({ print, admin, options }) {
      print.banner(`Listing limits for ${options.global ? "all users" : `user "${options.user}"`} ...`);
      const { users } = await admin();
      if (!options.global) {
        const { limits } = await users.get(options.user);
        return print.result(limits, sortedJson(limits));
      }
      const limited = (await users.list()).filter(({ limits }) => Object.keys(limits).length > 0);
      const rows = limited.map(({ name, limits }) => ({ user: name, limits: sortedJson(limits) }));
      await print.table(["user", "limits"], rows);
    },
  }),
];
