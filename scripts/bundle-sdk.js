// Builds dist/, which is what applications import. It must load under any toolchain, and from inside the application's
// own bundle. So it is CommonJS, which every loader takes, and it finds nothing by path or package name at run time.
import { rm } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { join } from "node:path";
import { build } from "rolldown";
import { dts } from "rolldown-plugin-dts";

const ENTRIES = ["sdk", "testing"];

const root = join(import.meta.dirname, "..");
const dir = join(root, "dist");
const inputs = (extension) => Object.fromEntries(ENTRIES.map((name) => [name, `entry/${name}${extension}`]));

const LAZY_REQUIRE = /createRequire\(import\.meta\.url\)\(/g;
const THREAD = /new Worker\(new URL\("([^"]+)", import\.meta\.url\), \{/;
const REQUIRE = /\brequire\(["`]([^"`]+)["`]\)/g;

const selfContained = {
  name: "self-contained",
  transform: {
    filter: { id: /\/packages\/[^/]+\/dist\//, code: "import.meta.url" },
    async handler(code, id) {
      const thread = THREAD.exec(code);
      const source = thread && JSON.stringify(await threadSource(join(id, "..", thread[1])));
      return code.replace(LAZY_REQUIRE, "require(").replace(THREAD, () => `new Worker(${source}, { eval: true,`);
    },
  },
  // An application that is bundled as an ES module has no `require`, even for Node's own modules.
  renderChunk: (code) =>
    code.replace(REQUIRE, (call, name) => (isBuiltin(name) ? `process.getBuiltinModule(\`${name}\`)` : call)),
};

const forNode = { cwd: root, platform: "node", checks: { bundlerTimings: false } };
const common = {
  ...forNode,
  plugins: [selfContained],
  treeshake: { moduleSideEffects: (id) => id.includes("node_modules"), manualPureFunctions: ["defineScript"] },
};

/** A thread has no file to start from, so it starts from text. */
async function threadSource(input) {
  const { output } = await build({ ...common, input, write: false, output: { minify: true, codeSplitting: false } });
  return output[0].code;
}

await rm(dir, { recursive: true, force: true });
await build({
  ...common,
  input: inputs(".js"),
  output: {
    dir,
    format: "cjs",
    entryFileNames: "[name].cjs",
    chunkFileNames: "[name]-[hash].cjs",
    comments: { jsdoc: false },
    dynamicImportInCjs: false,
  },
});
await build({
  ...forNode,
  input: inputs(".d.ts"),
  treeshake: { moduleSideEffects: false },
  plugins: [dts({ dtsOnly: true, generator: "oxc" })],
  output: { dir, entryFileNames: "[name].d.cts", chunkFileNames: "[name]-[hash].d.cts" },
});
