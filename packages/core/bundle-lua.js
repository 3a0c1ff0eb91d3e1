// Joins the modules under lua/ into one library, since Redis has no `require`, and writes it into a TypeScript module so
// that nothing reads files at run time. Each file in lua/functions becomes a function that Warren can call.
import { globSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const root = join(import.meta.dirname, "lua");

/** What each folder may require. Outside the store, only its front is to be seen. */
const MAY_REQUIRE = {
  base: /^base\//,
  store: /^(base|store)\//,
  queue: /^(base\/|store\/store$|queue\/|features\/)/,
  features: /^(base\/|store\/store$|queue\/|features\/)/,
  functions: /^(base\/|store\/store$|queue\/|features\/)/,
};

const LIBRARY_FUNCTION = /\b(bit|cjson|cmsgpack|math|string|struct|table)\.(\w+)/g;
const GLOBAL_FUNCTION = /(?<![\w.])(assert|error|ipairs|pairs|pcall|select|tonumber|tostring|type|unpack)(?=\()/g;

/** Redis finds each global through a metatable, so a module takes local copies of those that it uses. */
function localise(code) {
  const locals = new Map(Array.from(code.matchAll(GLOBAL_FUNCTION), ([name]) => [name, name]));
  const rewritten = code.replace(LIBRARY_FUNCTION, (path, library, name) => {
    locals.set(`${library}_${name}`, path);
    return `${library}_${name}`;
  });
  return locals.size === 0 ? code : `local ${[...locals.keys()]} = ${[...locals.values()]}\n${rewritten}`;
}

const sources = new Map(
  globSync("*/*.lua", { cwd: root })
    .sort()
    .map((path) => [path.replace("\\", "/").replace(/\.lua$/, ""), readFileSync(join(root, path), "utf8")]),
);

function checkImports(name, importers) {
  if (importers.includes(name)) throw new Error(`Lua modules require each other: ${[...importers, name].join(" > ")}`);
  for (const [, required] of sources.get(name).matchAll(/require\("(.+?)"\)/g)) {
    if (!sources.has(required) || !MAY_REQUIRE[name.split("/")[0]].test(required)) {
      throw new Error(`lua/${name}.lua may not require ${required}`);
    }
    if (!checked.has(required)) checkImports(required, [...importers, name]);
  }
  checked.add(name);
}

const checked = new Set();
const modules = [];
const scripts = {};
for (const [name, source] of sources) {
  checkImports(name, []);
  const code = source.replace(/^(#!|\s*--).*\n/gm, "").replace(/^\s+/gm, "");
  modules.push(`modules["${name}"] = function()\n${localise(code)}end`);
  const [, file] = /^functions\/(.*)/.exec(name) ?? [];
  if (!file) continue;
  const flags = /^#!lua flags=(.*)/.exec(source)?.[1].split(",") ?? [];
  scripts[file.replace(/-(\w)/g, (_, letter) => letter.toUpperCase())] = {
    flags,
    body: `return require("${name}")(KEYS, ARGV)`,
  };
}

// A module is built by the first call that needs it, because Lua's libraries are out of reach while Redis loads this.
const shared = `local modules, built = {}, {}
local function require(name)
built[name] = built[name] or modules[name]()
return built[name]
end
${modules.join("\n")}`;

mkdirSync(join(import.meta.dirname, "src/generated"), { recursive: true });
writeFileSync(
  join(import.meta.dirname, "src/generated/scripts.ts"),
  `import { defineScripts } from "@warrenmq/redis";
export const scripts = defineScripts(${JSON.stringify(shared)}, ${JSON.stringify(scripts)});\n`,
);
