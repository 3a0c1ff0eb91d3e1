/** A quoted run, an escape, a class, a change of flags, a counted repetition, or any other character. */
const TOKEN =
  /\\Q.*?(?:\\E|$)|\\[pPx]\{[^}]*\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\(\?[a-zA-Z-]*\)|\{(\d+)(?:,(\d*))?\}|./gsu;

/** Building a Unicode class takes as long as compiling this many plain steps. */
const UNICODE_CLASS_STEPS = 100;
/** Folding the case of a range visits each character in it. */
const FOLDED_RANGE_STEPS = 2000;

function stepsOf(token: string, foldsCase: boolean): number {
  if (token.startsWith("\\Q")) return token.length;
  const wideRanges = foldsCase && token.startsWith("[") ? token.match(/-(?:\\x\{|[^\0-\u07ff])/g) : null;
  return 1 + (token.match(/\\p/gi)?.length ?? 0) * UNICODE_CLASS_STEPS + (wideRanges?.length ?? 0) * FOLDED_RANGE_STEPS;
}

/** About how many steps a regular expression compiles to. It is worked out from the text, as compiling is the cost. */
export function compiledSize(source: string): number {
  const foldsCase = /\(\?[a-zA-Z-]*i/.test(source);
  const groupStarts: number[] = [];
  let size = 0;
  let operand = 0;
  for (const [token, least, most] of source.matchAll(TOKEN)) {
    // A repetition after one of these applies to what came before it.
    if (/^(\\Q\\E|\(\?[a-zA-Z-]*\))$/.test(token)) continue;
    if (least !== undefined) {
      const [required, allowed] = [Number(least), Number(most || least)];
      const repeated = Math.max(1, allowed) * operand + Math.max(0, allowed - required);
      size += repeated - operand;
      operand = repeated;
    } else if (token === "(") {
      groupStarts.push(size++);
    } else if (token === ")") {
      operand = ++size - (groupStarts.pop() ?? 0);
    } else {
      const steps = stepsOf(token, foldsCase);
      size += steps;
      operand = "*+?".includes(token) ? operand + 1 : steps;
    }
  }
  return size;
}
