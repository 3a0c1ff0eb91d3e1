// Joins each script in lua/scripts with the modules that it requires, since Redis has no `require`, and writes them
// into one TypeScript module so that nothing reads files at run time.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";

const REQUIRE = /require\("([\w-]+)"\)/g;
const read = (path) => readFileSync(new URL(`lua/${path}`, import.meta.url), "utf8");
const withoutComments = (source) => source.replace(/^\s*--.*\n/gm, "");

function bundle(file) {
  const [shebang, ...lines] = read(`scripts/${file}`).split("\n");
  const modules = new Map();
  const link = (source) =>
    withoutComments(source).replace(REQUIRE, (_, name) => {
      if (!modules.has(name)) {
        const body = link(read(`lib/${name}.lua`));
        modules.set(name, `local module_${name} = (function()\n${body}end)()`);
      }
      return `module_${name}`;
    });
  const main = link(lines.join("\n"));
  return [shebang, ...modules.values(), main].join("\n");
}

const definitions = readdirSync(new URL("lua/scripts", import.meta.url)).map((file) => {
  const name = file.replace(/\.lua$/, "");
  const constant = `${name.replace(/-(\w)/g, (_, letter) => letter.toUpperCase())}Script`;
  return `export const ${constant} = defineScript("${name}", ${JSON.stringify(bundle(file))});\n`;
});

mkdirSync(new URL("src/generated", import.meta.url), { recursive: true });
writeFileSync(
  new URL("src/generated/scripts.ts", import.meta.url),
  ['import { defineScript } from "../redis/script.js";\n', ...definitions].join(""),
);
