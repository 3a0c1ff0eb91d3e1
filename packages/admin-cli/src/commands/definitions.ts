import { writeFile } from "node:fs/promises";
import { type ImportReport, MAX_DEFINITIONS_BYTES, parseDefinitionsFile } from "@warrenmq/admin";
import { type Command, command, option } from "../command.js";
import { EXIT, Failure } from "../failure.js";
import { readInput } from "../input.js";

const FORMAT = option("--format <format>", "").choices(["json"]).hideHelp();

export function describeImport({ counts }: ImportReport): string {
  const parts = Object.entries(counts).flatMap(([kind, count]) => (count > 0 ? [`${kind}: ${count}`] : []));
  return `Imported ${parts.join(", ") || "nothing"}`;
}

export const definitionCommands: readonly Command[] = [
  command({
    usage: "export_definitions <file>",
    summary: 'Write users, vhosts, policies and topology as JSON; "-" is standard output',
    details: "With -p, only that vhost's policies, limits and topology.",
    options: [FORMAT],
    async run({ print, admin, chosenVhost }, file) {
      if (file !== "-") print.banner(`Exporting definitions in JSON to a file at "${file}" ...`);
      const document = await (await admin()).definitions.export(chosenVhost);
      if (file === "-") return print.json(document);
      // Only its owner may read it, since it holds password hashes.
      await writeFile(file, `${JSON.stringify(document, null, 2)}\n`, { mode: 0o600 }).catch((error: Error) => {
        throw new Failure(EXIT.data, `Cannot write ${file}: ${error.message}`);
      });
    },
  }),
  command<{ dryRun?: true }>({
    usage: "import_definitions [file]",
    summary: "Add what a file exported by RabbitMQ or Warren defines",
    details: "Without a file it reads standard input. With -p, the policies, limits and topology go into that vhost.",
    options: [option("--dry-run", "check the file against this installation, and change nothing"), FORMAT],
    exitCodes: { invalid_argument: EXIT.data },
    interruptible: true,
    async run(context, file = "-") {
      const { print, admin, chosenVhost, signal } = context;
      const { dryRun } = context.options;
      print.banner(`Importing definitions in JSON from ${file === "-" ? "standard input" : `a file at "${file}"`} ...`);
      const document = parseDefinitionsFile(
        await readInput(file, context.stdin, MAX_DEFINITIONS_BYTES, context.signal),
      );
      const report = await (await admin()).definitions.import(document, chosenVhost, { dryRun, signal });
      for (const warning of report.warnings) print.warn(warning);
      print.result(report, dryRun ? "The definitions can be imported. Nothing was changed." : describeImport(report));
    },
  }),
];
