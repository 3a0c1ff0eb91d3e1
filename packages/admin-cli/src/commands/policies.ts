import { type Command, command, option } from "../command.js";
import { EXIT } from "../failure.js";
import { integer, parseJsonObject } from "../input.js";
import { sortedJson } from "../output/cells.js";

const KINDS = [
  {
    store: "policies",
    one: "policy",
    many: "policies",
    summary: "Apply settings to the queues or exchanges whose names match, at once",
    details: `The keys are those of the queue arguments without "x-", such as max-length, message-ttl and ordered-by.
Example: mqctl set_policy retries '^orders\\.' '{"retry-max-attempts": 5}' --apply-to queues`,
  },
  {
    store: "operatorPolicies",
    one: "operator policy",
    many: "operator policies",
    summary: "Set limits on the queues whose names match, which no argument or policy can raise",
    details: `Example: mqctl set_operator_policy cap '.*' '{"max-length": 1000000}' --apply-to queues`,
  },
] as const;

export const policyCommands: readonly Command[] = KINDS.flatMap(({ store, one, many, summary, details }) => [
  command<{ priority: number; applyTo: string }>({
    usage: `set_${one.replace(" ", "_")} <name> <pattern> <json>`,
    summary,
    details,
    options: [
      option("--priority <n>", `of the ${many} that match, only the highest applies`, integer()).default(0),
      option("--apply-to <kind>", "all, queues, classic_queues, quorum_queues or exchanges").default("all"),
    ],
    async run({ print, admin, vhost, options: { priority, applyTo } }, name, pattern, json) {
      print.banner(
        `Setting ${one} "${name}" for pattern "${pattern}" to "${json}" with priority "${priority}" for vhost "${vhost}" ...`,
      );
      const definition = parseJsonObject(json, "the policy");
      await (await admin())[store].set({ vhost, name, pattern, definition, priority, "apply-to": applyTo });
    },
  }),
  command({
    usage: `clear_${one.replace(" ", "_")} <name>`,
    summary: `Remove one ${one}`,
    exitCodes: { not_found: EXIT.unavailable },
    async run({ print, admin, vhost }, name) {
      print.banner(`Clearing ${one} "${name}" on vhost "${vhost}" ...`);
      await (await admin())[store].clear(vhost, name);
    },
  }),
  command({
    usage: `list_${many.replace(" ", "_")}`,
    summary: `List a vhost's ${many}`,
    async run({ print, admin, vhost }) {
      print.banner(`Listing ${many} for vhost "${vhost}" ...`);
      const policies = await (await admin())[store].list(vhost);
      const rows = policies.map((row) => ({ ...row, definition: sortedJson(row.definition) }));
      await print.table(["vhost", "name", "pattern", "apply-to", "definition", "priority"], rows);
    },
  }),
]);
