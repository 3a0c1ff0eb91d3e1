import { type Command, command } from "../command.js";
import { EXIT } from "../failure.js";

const MISSING_VHOST = { not_found: EXIT.unavailable };
const PATTERN_DETAILS = 'Each permission is a regular expression over names: ".*" allows all, and "" nothing.';

export const permissionCommands: readonly Command[] = [
  command({
    usage: "set_permissions <user> <configure> <write> <read>",
    summary: "Let a user into a vhost",
    details: PATTERN_DETAILS,
    exitCodes: MISSING_VHOST,
    async run({ print, admin, vhost }, user, configure, write, read) {
      print.banner(`Setting permissions for user "${user}" in vhost "${vhost}" ...`);
      await (await admin()).permissions.set({ user, vhost, configure, write, read });
    },
  }),
  command({
    usage: "set_permissions_globally <user> <configure> <write> <read>",
    summary: "Let a user into every vhost that exists now",
    details: PATTERN_DETAILS,
    async run({ print, admin }, user, configure, write, read) {
      print.banner(`Setting permissions for user "${user}" in all virtual hosts ...`);
      const { permissions, vhosts } = await admin();
      for (const { name } of await vhosts.list()) await permissions.set({ user, vhost: name, configure, write, read });
    },
  }),
  command({
    usage: "clear_permissions <user>",
    summary: "Shut a user out of a vhost, open connections included",
    exitCodes: MISSING_VHOST,
    async run({ print, admin, vhost }, user) {
      print.banner(`Clearing permissions for user "${user}" in vhost "${vhost}" ...`);
      const { permissions } = await admin();
      if ((await permissions.list({ user, vhost })).length > 0) await permissions.clear(user, vhost);
    },
  }),
  command({
    usage: "list_permissions",
    summary: "List who may do what in a vhost",
    async run({ print, admin, vhost }) {
      print.banner(`Listing permissions for vhost "${vhost}" ...`);
      await print.table(["user", "configure", "write", "read"], await (await admin()).permissions.list({ vhost }));
    },
  }),
  command({
    usage: "list_user_permissions <user>",
    summary: "List what a user may do in each vhost",
    exitCodes: { no_user: EXIT.unavailable },
    async run({ print, admin }, user) {
      print.banner(`Listing permissions for user "${user}" ...`);
      await print.table(["vhost", "configure", "write", "read"], await (await admin()).permissions.list({ user }));
    },
  }),
  command({
    usage: "set_topic_permissions <user> <exchange> <write> <read>",
    summary: "Restrict the routing keys that a user may publish and bind with",
    details: "The patterns may hold {username} and {vhost}.",
    exitCodes: MISSING_VHOST,
    async run({ print, admin, vhost }, user, exchange, write, read) {
      print.banner(`Setting topic permissions on "${exchange}" for user "${user}" in vhost "${vhost}" ...`);
      await (await admin()).permissions.setTopic({ user, vhost, exchange, write, read });
    },
  }),
  command({
    usage: "clear_topic_permissions <user> [exchange]",
    summary: "Lift a user's routing key restrictions",
    exitCodes: MISSING_VHOST,
    async run({ print, admin, vhost }, user, exchange?: string) {
      const where = exchange === undefined ? "" : ` on "${exchange}"`;
      print.banner(`Clearing topic permissions${where} for user "${user}" in vhost "${vhost}" ...`);
      const { permissions } = await admin();
      const rows = await permissions.listTopics({ user, vhost });
      if (rows.some((row) => row.exchange === (exchange ?? row.exchange))) {
        await permissions.clearTopics(user, vhost, exchange);
      }
    },
  }),
  command({
    usage: "list_topic_permissions",
    summary: "List the routing key restrictions in a vhost",
    async run({ print, admin, vhost }) {
      print.banner(`Listing topic permissions for vhost "${vhost}" ...`);
      await print.table(["user", "exchange", "write", "read"], await (await admin()).permissions.listTopics({ vhost }));
    },
  }),
  command({
    usage: "list_user_topic_permissions <user>",
    summary: "List a user's routing key restrictions",
    async run({ print, admin }, user) {
      print.banner(`Listing topic permissions for user "${user}" ...`);
      const rows = await (await admin()).permissions.listTopics({ user });
      // rabbitmqctl prints this one table without a header.
      await print.table(["vhost", "exchange", "write", "read"], rows, { hasHeader: false });
    },
  }),
];
