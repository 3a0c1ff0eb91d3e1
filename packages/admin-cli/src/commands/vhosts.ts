import type { VhostChanges } from "@warrenmq/admin";
import { type Command, command, listing, option } from "../command.js";
import { EXIT } from "../failure.js";
import { integer, parseJsonObject } from "../input.js";
import { sortedJson } from "../output/cells.js";

interface Metadata {
  readonly description?: string;
  readonly tags?: string;
  readonly defaultQueueType?: string;
}

const METADATA_OPTIONS = [
  option("--description <text>", "what the vhost is for"),
  option("--tags <tags>", "labels, with commas between them"),
  option("--default-queue-type <type>", "for queues that name no type").choices(["classic", "quorum"]),
];

function changesOf({ description, tags, defaultQueueType }: Metadata): VhostChanges {
  return { description, tags: tags === undefined ? undefined : [tags], default_queue_type: defaultQueueType };
}

export const vhostCommands: readonly Command[] = [
  listing({
    name: "list_vhosts",
    summary: "List virtual hosts",
    defaults: ["name"],
    others: ["description", "tags", "default_queue_type", "tracing"],
    banners: () => ["Listing vhosts ..."],
    async rows({ admin }) {
      const { vhosts } = await admin();
      return (await vhosts.list()).map((row) => ({ ...row, tracing: vhosts.isTracing(row.name) }));
    },
  }),
  command({
    usage: "trace_on",
    summary: "Copy a vhost's AMQP publishes and deliveries to amq.rabbitmq.trace",
    async run({ print, admin, vhost }) {
      print.banner(`Starting tracing for vhost "${vhost}" ...`);
      await (await admin()).vhosts.setTracing(vhost, true);
    },
  }),
  command({
    usage: "trace_off",
    summary: "Stop that copying",
    async run({ print, admin, vhost }) {
      print.banner(`Stopping tracing for vhost "${vhost}" ...`);
      await (await admin()).vhosts.setTracing(vhost, false);
    },
  }),
  command<Metadata>({
    usage: "add_vhost <vhost>",
    summary: "Create a virtual host",
    options: METADATA_OPTIONS,
    async run({ print, admin, options }, vhost) {
      print.banner(`Adding vhost "${vhost}" ...`);
      await (await admin()).vhosts.put(vhost, changesOf(options));
    },
  }),
  command<Metadata>({
    usage: "update_vhost_metadata <vhost>",
    summary: "Change a virtual host's description, tags or default queue type",
    options: METADATA_OPTIONS,
    async run({ print, admin, options }, vhost) {
      print.banner(`Updating metadata of vhost "${vhost}" ...`);
      const { vhosts } = await admin();
      await vhosts.get(vhost);
      await vhosts.put(vhost, changesOf(options));
    },
  }),
  command({
    usage: "delete_vhost <vhost>",
    summary: "Delete a virtual host with all that is in it",
    async run({ print, admin }, vhost) {
      print.banner(`Deleting vhost "${vhost}" ...`);
      await (await admin()).vhosts.delete(vhost);
    },
  }),
  command({
    usage: "set_vhost_limits <json>",
    summary: "Replace a vhost's max-connections and max-queues",
    async run({ print, admin, vhost }, json) {
      print.banner(`Setting vhost limits to "${json}" for vhost "${vhost}" ...`);
      await (await admin()).vhosts.replaceLimits(vhost, parseJsonObject(json, "the limits"));
    },
  }),
  command({
    usage: "clear_vhost_limits",
    summary: "Lift a vhost's limits",
    async run({ print, admin, vhost }) {
      print.banner(`Clearing vhost "${vhost}" limits ...`);
      await (await admin()).vhosts.clearLimits(vhost);
    },
  }),
  command<{ global?: true }>({
    usage: "list_vhost_limits",
    summary: "Show vhosts' limits",
    options: [option("--global", "of all vhosts")],
    async run({ print, admin, vhost, options }) {
      print.banner(`Listing limits for ${options.global ? "all vhosts" : `vhost "${vhost}"`} ...`);
      const { vhosts } = await admin();
      if (!options.global) {
        const limits = await vhosts.limits(vhost);
        return print.result(limits, sortedJson(limits));
      }
      const rows = (await vhosts.listLimits()).map((row) => ({ vhost: row.vhost, limits: sortedJson(row.value) }));
      await print.table(["vhost", "limits"], rows);
    },
  }),
];

export const policyCommands: readonly Command[] = [
  command<{ priority: number; applyTo: string }>({
    usage: "set_policy <name> <pattern> <json>",
    summary: "Apply settings to the queues or exchanges whose names match, at once",
    details: `The keys are those of the queue arguments without "x-", such as max-length, message-ttl and ordered-by.
Example: mqctl set_policy retries '^orders\\.' '{"retry-max-attempts": 5}' --apply-to queues`,
    options: [
      option("--priority <n>", "of the policies that match, only the highest applies", integer()).default(0),
      option("--apply-to <kind>", "all, queues, classic_queues, quorum_queues or exchanges").default("all"),
    ],
    async run({ print, admin, vhost, options: { priority, applyTo } }, name, pattern, json) {
      print.banner(
        `Setting policy "${name}" for pattern "${pattern}" to "${json}" with priority "${priority}" for vhost "${vhost}" ...`,
      );
      const definition = parseJsonObject(json, "the policy");
      await (await admin()).policies.set({ vhost, name, pattern, definition, priority, "apply-to": applyTo });
    },
  }),
  command({
    usage: "clear_policy <name>",
    summary: "Remove a policy",
    exitCodes: { not_found: EXIT.unavailable },
    async run({ print, admin, vhost }, name) {
      print.banner(`Clearing policy "${name}" on vhost "${vhost}" ...`);
      await (await admin()).policies.clear(vhost, name);
    },
  }),
  command({
    usage: "list_policies",
    summary: "List a vhost's policies",
    async run({ print, admin, vhost }) {
      print.banner(`Listing policies for vhost "${vhost}" ...`);
      const policies = await (await admin()).policies.list(vhost);
      const rows = policies.map((row) => ({ ...row, definition: sortedJson(row.definition) }));
      await print.table(["vhost", "name", "pattern", "apply-to", "definition", "priority"], rows);
    },
  }),
];
