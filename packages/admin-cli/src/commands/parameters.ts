import { type Command, command } from "../command.js";
import { EXIT } from "../failure.js";
import { parseJson } from "../input.js";

export const parameterCommands: readonly Command[] = [
  command({
    usage: "set_cluster_name <name>",
    summary: "Name the installation, for clients, the HTTP API and metrics",
    async run({ print, admin }, name) {
      print.banner(`Setting cluster name to ${name} ...`);
      await (await admin()).globalParameters.setClusterName(name);
    },
  }),
  command({
    usage: "set_global_parameter <name> <json>",
    summary: "Keep a JSON value with the installation",
    async run({ print, admin }, name, json) {
      print.banner(`Setting global runtime parameter "${name}" to "${json}" ...`);
      await (await admin()).globalParameters.set({ name, value: parseJson(json, "the value") });
    },
  }),
  command({
    usage: "clear_global_parameter <name>",
    summary: "Remove a global parameter",
    exitCodes: { not_found: EXIT.unavailable },
    async run({ print, admin }, name) {
      print.banner(`Clearing global runtime parameter "${name}" ...`);
      await (await admin()).globalParameters.clear(name);
    },
  }),
  command({
    usage: "list_global_parameters",
    summary: "List the global parameters",
    async run({ print, admin }) {
      print.banner("Listing global runtime parameters ...");
      const parameters = await (await admin()).globalParameters.list();
      await print.table(
        ["name", "value"],
        parameters.map(({ name, value }) => ({ name, value: JSON.stringify(value) })),
      );
    },
  }),
];
