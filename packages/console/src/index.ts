import { fileURLToPath } from "node:url";

export type * as Api from "./contract.js";

/** The folder that holds the built page. */
export const consoleRoot: string = fileURLToPath(new URL("page", import.meta.url));
