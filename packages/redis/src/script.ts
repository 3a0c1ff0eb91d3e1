import { hash } from "node:crypto";

export const LIBRARY_PREFIX = "warren_";

/** Lua that Redis can run in two forms. Both are named by a hash, so two versions of Warren can share a server. */
export interface Script {
  readonly functionName: string;
  /** Has every script that was defined with this one. Redis keeps what it builds from one call to the next. */
  readonly library: { readonly name: string; source(): string };
  /** As a plain script, which builds everything anew on each call. */
  source(): string;
}

interface ScriptDefinition {
  readonly flags: readonly string[];
  /** Reads KEYS and ARGV, and returns the reply. */
  readonly body: string;
}

/** Each script can use the locals of `shared`. */
export function defineScripts<Name extends string>(
  shared: string,
  definitions: Record<Name, ScriptDefinition>,
): Record<Name, Script> {
  const entries = Object.entries<ScriptDefinition>(definitions);
  const libraryName = LIBRARY_PREFIX + hash("sha1", shared + JSON.stringify(definitions)).slice(0, 12);
  const register = ([name, { flags, body }]: [string, ScriptDefinition]): string =>
    `redis.register_function({ function_name = "${libraryName}_${name}", flags = { ${flags.map((flag) => `"${flag}"`)} },
    callback = function(KEYS, ARGV) ${body} end })`;
  const library = {
    name: libraryName,
    source: () => [`#!lua name=${libraryName}`, shared, ...entries.map(register)].join("\n"),
  };
  const scripts = entries.map(([name, { flags, body }]) => {
    const source = (): string => `#!lua flags=${flags}\n${shared}\n${body}`;
    return [name, { functionName: `${libraryName}_${name}`, library, source }];
  });
  return Object.fromEntries(scripts);
}
