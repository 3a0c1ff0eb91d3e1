// Joins each script in lua/scripts with the modules that it requires, since Redis has no `require`, and writes them
// into one TypeScript module so that nothing reads files at run time.
//
// Redis runs a script from its first line on every call, and setting up all modules took half of a short call's time.
// So `local Name = require("name")` is dropped and each `Name.` becomes a lookup that loads the module on first use.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

const REQUIRE = /^local (\w+) = require\("(\w+)"\)\n/gm;
const read = (path) => readFileSync(new URL(`lua/${path}`, import.meta.url), "utf8");

function bundle(file) {
  const [shebang, ...lines] = read(`scripts/${file}`).split("\n");
  const bodies = new Map();

  function link(source) {
    let code = source.replace(/^\s*--.*\n/gm, "");
    for (const [line, binding, name] of code.matchAll(REQUIRE)) {
      if (!bodies.has(name)) bodies.set(name, link(read(`lib/${name}.lua`)));
      code = /^[A-Z]/.test(binding)
        ? code.replace(line, "").replace(new RegExp(`\\b${binding}\\.`, "g"), `modules.${name}.`)
        : code.replace(line, `local ${binding} = modules.${name}\n`);
    }
    return code;
  }

  const main = link(lines.join("\n"));
  if (bodies.size === 0) return `${shebang}\n${main}`;
  const cases = Array.from(bodies, ([name, body]) => `if name == "${name}" then\n${body}end`);
  return `${shebang}
local function define(modules, name)
${cases.join("\n")}
end
local modules = setmetatable({}, { __index = function(modules, name)
  modules[name] = define(modules, name)
  return modules[name]
end })
${main}`;
}

const definitions = readdirSync(new URL("lua/scripts", import.meta.url)).map((file) => {
  const name = file.replace(/\.lua$/, "");
  const constant = `${name.replace(/-(\w)/g, (_, letter) => letter.toUpperCase())}Script`;
  return `export const ${constant} = defineScript("${name}", ${JSON.stringify(bundle(file))});\n`;
});

mkdirSync(new URL("src/generated", import.meta.url), { recursive: true });
writeFileSync(
  new URL("src/generated/scripts.ts", import.meta.url),
  ['import { defineScript } from "@warrenmq/redis";\n', ...definitions].join(""),
);
