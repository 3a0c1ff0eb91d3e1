// The process that runs the ledger on one deployment, for main.ts.
import { runLedger } from "./conductor.js";

const result = await runLedger({ ...JSON.parse(process.argv[2] ?? ""), log: console.log });
process.send?.(result, () => process.exit(0));
