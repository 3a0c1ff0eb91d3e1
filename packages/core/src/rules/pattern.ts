import { createRequire } from "node:module";
import { WarrenError } from "@warrenmq/base";
import { compiledSize } from "./pattern-size.js";

/** Whether the pattern occurs anywhere in a name. */
export type Pattern = (name: string) => boolean;

const MAX_PATTERN_LENGTH = 4096;
const MAX_COMPILED_SIZE = 5000;
const MAX_CACHED_PATTERNS = 4096;
const MAX_REMEMBERED_NAMES = 128;
const MAX_NAME_LENGTH = 255;
const MAX_BACKTRACKING_PATHS = 1_000_000;

const compiled = new Map<string, Pattern>();

function compileLinear(source: string): Pattern {
  // Loaded on demand: most processes never meet a policy or a permission.
  const { RE2JS } = createRequire(import.meta.url)("re2js") as typeof import("re2js");
  const expression = RE2JS.compile(source);
  return (name) => expression.test(name);
}

/** Permissions are checked on every publish, mostly for the same few names. */
function remembering(pattern: Pattern): Pattern {
  const verdicts = new Map<string, boolean>();
  return (name) => {
    let verdict = verdicts.get(name);
    if (verdict === undefined) {
      if (verdicts.size >= MAX_REMEMBERED_NAMES) verdicts.clear();
      verdict = pattern(name);
      verdicts.set(name, verdict);
    }
    return verdict;
  };
}

/** An upper bound on the ways in which a backtracking engine can try the pattern on one name. */
function countPaths(source: string): number {
  // With escapes and classes reduced to a letter, only structure is left. `((?!x).)*` repeats without any choice.
  let structure = source
    .replace(/\\.|\[(?:\\.|[^\]\\])*\]/g, "c")
    .replace(/\(\?<?[!=]/g, "(!")
    .replaceAll("(?:", "(")
    .replace(/\(\(![^()*+?{]*\)[^()*+?{|]\)/g, "c");
  if (/\)[*+{]/.test(structure)) return Number.POSITIVE_INFINITY;
  const count = (sign: RegExp): number => structure.match(sign)?.length ?? 0;
  let paths = MAX_NAME_LENGTH ** count(/[*+{]/g) * 2 ** count(/(?<![*+}])\?/g);
  while (/\([^()]*\)/.test(structure)) {
    structure = structure.replace(/\([^()]*\)/g, (group) => {
      paths *= group.split("|").length;
      return "c";
    });
  }
  const branches = structure.split("|");
  return paths * branches.reduce((starts, branch) => starts + (branch.startsWith("^") ? 1 : MAX_NAME_LENGTH), 0);
}

/** RE2 has no lookaround, which operators use to say "all but". Such a pattern runs here if it cannot blow up. */
function compileLookaround(source: string): Pattern {
  const expression = new RegExp(source);
  if (/\\[1-9AzZQEhpPkGKR]|\[:/.test(source)) throw new Error("this escape or class cannot be used with lookaround");
  if (countPaths(source) > MAX_BACKTRACKING_PATHS) {
    throw new Error("with lookaround this could take too long; start it with ^, and use fewer repetitions and choices");
  }
  return (name) => expression.test(name);
}

function compile(source: string): Pattern {
  if (source.length > MAX_PATTERN_LENGTH) {
    throw new WarrenError("invalid_argument", `a regular expression may have ${MAX_PATTERN_LENGTH} characters at most`);
  }
  if (source === ".*" || source === "") return () => true;
  try {
    return /\(\?<?[!=]/.test(source) ? compileLookaround(source) : compileLinear(source);
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new WarrenError("invalid_argument", `invalid regular expression '${source}': ${reason}`, { cause });
  }
}

/** Compiles a regular expression that a user has just given, unless compiling or matching it would take long. */
export function checkPattern(source: string): Pattern {
  if (source.length <= MAX_PATTERN_LENGTH && !(compiledSize(source) <= MAX_COMPILED_SIZE)) {
    const limit = `with its repetitions and Unicode classes written out, it may have ${MAX_COMPILED_SIZE} steps at most`;
    throw new WarrenError("invalid_argument", `the regular expression is too large: ${limit}`);
  }
  return compile(source);
}

/** Compiles a stored regular expression so that no name a client picks can make matching it slow. */
export function compilePattern(source: string): Pattern {
  let pattern = compiled.get(source);
  if (pattern) return pattern;
  pattern = remembering(compile(source));
  if (compiled.size >= MAX_CACHED_PATTERNS) compiled.clear();
  compiled.set(source, pattern);
  return pattern;
}
