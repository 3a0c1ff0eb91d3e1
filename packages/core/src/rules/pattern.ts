import { createRequire } from "node:module";
import { WarrenError } from "../errors.js";

/** Whether the pattern occurs anywhere in a name. */
export type Pattern = (name: string) => boolean;

const MAX_PATTERN_LENGTH = 4096;
const MAX_CACHED_PATTERNS = 4096;
const MAX_REMEMBERED_NAMES = 128;
/** Backtracking over two repetitions is at worst cubic in a name's 255 bytes. */
const MAX_BACKTRACKING_REPETITIONS = 2;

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

/** RE2 has no lookaround, which operators use to say "all but". Such a pattern runs here if it cannot blow up. */
function compileLookaround(source: string): Pattern {
  const expression = new RegExp(source);
  if (/\\[1-9AzZQEhpPkGKR]|\[:/.test(source)) throw new Error("this escape or class cannot be used with lookaround");
  // With escapes and classes reduced to a letter, only structure is left. `((?!x).)*` repeats without any choice.
  const structure = source
    .replace(/\\.|\[(?:\\.|[^\]\\])*\]/g, "c")
    .replace(/\(\?<?[!=]/g, "(!")
    .replaceAll("(?:", "(")
    .replace(/\(\(![^()*+?{]*\)[^()*+?{|]\)/g, "c");
  const count = (sign: RegExp): number => structure.match(sign)?.length ?? 0;
  const choices = count(/(?<![*+}])\?/g) + count(/\([^()|]*\||\)[^()|]*\|/g);
  if (/\)[*+{]/.test(structure) || count(/[*+{]/g) > MAX_BACKTRACKING_REPETITIONS || choices > 3) {
    throw new Error("with lookaround a pattern may have two repetitions, three choices and no repeated group");
  }
  return (name) => expression.test(name);
}

/** Compiles an operator's regular expression so that no name a client picks can make matching it slow. */
export function compilePattern(source: string): Pattern {
  let pattern = compiled.get(source);
  if (pattern) return pattern;
  if (source.length > MAX_PATTERN_LENGTH) {
    throw new WarrenError("invalid_argument", `a regular expression may have ${MAX_PATTERN_LENGTH} characters at most`);
  }
  try {
    if (source === ".*" || source === "") pattern = () => true;
    else pattern = remembering(/\(\?<?[!=]/.test(source) ? compileLookaround(source) : compileLinear(source));
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new WarrenError("invalid_argument", `invalid regular expression '${source}': ${reason}`, { cause });
  }
  if (compiled.size >= MAX_CACHED_PATTERNS) compiled.clear();
  compiled.set(source, pattern);
  return pattern;
}
