import { createHash } from "node:crypto";

/** A Lua script. Redis knows it by its hash, so two versions of Warren can share a server. */
export interface Script {
  readonly name: string;
  readonly source: string;
  readonly sha: string;
}

export function defineScript(name: string, source: string): Script {
  return { name, source, sha: createHash("sha1").update(source).digest("hex") };
}
