// Takes a fresh or newly pulled clone to a built one. Runs before `npm ci`, so it uses only Node.
import { statSync } from "node:fs";
import { join } from "node:path";
import { installPrograms, succeeds } from "./programs.js";

const root = join(import.meta.dirname, "..");
const modifiedAt = (path) => statSync(join(root, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function npm(...args) {
  // Standard output is left to the command that is being prepared for.
  if (!succeeds(["npm", ...args], { cwd: root, stdio: ["ignore", 2, 2] })) process.exit(1);
}

/** Installs the `required` programs or exits, then the npm packages if they are out of date, and builds. */
export function prepareCheckout(required) {
  const instruction = installPrograms(required);
  if (instruction) {
    console.error(instruction);
    process.exit(1);
  }
  // npm writes its own copy of the lock file last, so an interrupted install has none.
  if (modifiedAt("node_modules/.package-lock.json") < modifiedAt("package-lock.json")) {
    console.error("Installing npm packages with: npm ci");
    npm("ci", "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error");
  }
  npm("run", "--silent", "build");
}
