import type { VhostChanges } from "@warrenmq/admin";
import { type Command, command, listing, option } from "../command.js";
import { parseJsonObject } from "../input.js";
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
    others: ["description", "tags", "default_queue_type", "protected_from_deletion", "tracing"],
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
  ...(["enable", "disable"] as const).map((verb) =>
    command({
      usage: `${verb}_vhost_protection_from_deletion <vhost>`,
      summary: `${verb === "enable" ? "Refuse" : "Allow"} deleting a virtual host`,
      async run({ print, admin }, vhost) {
        print.banner(`${verb === "enable" ? "Protecting" : "No longer protecting"} vhost "${vhost}" from deletion ...`);
        await (await admin()).vhosts.setProtected(vhost, verb === "enable");
      },
    }),
  ),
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
