// Which of a contract's keys a topic pattern takes: once for the compiler, and once to choose schemas at run time.

type Words<Text extends string> = Text extends `${infer Word}.${infer Rest}` ? [Word, ...Words<Rest>] : [Text];

type Matches<Pattern, Key> = Pattern extends [infer First, ...infer Others]
  ? First extends "#"
    ? Matches<Others, Key> extends true
      ? true
      : Key extends [string, ...infer Rest]
        ? Matches<Pattern, Rest>
        : false
    : Key extends [infer Word, ...infer Rest]
      ? First extends "*" | Word
        ? Matches<Others, Rest>
        : false
      : false
  : Key extends []
    ? true
    : false;

export type KeysMatching<Pattern extends string, Key> = Key extends string
  ? string extends Pattern | Key
    ? Key
    : true extends Matches<Words<Pattern>, Words<Key>>
      ? Key
      : never
  : never;

function matches([first, ...others]: string[], key: string[]): boolean {
  if (first === undefined) return key.length === 0;
  if (first === "#") return matches(others, key) || (key.length > 0 && matches([first, ...others], key.slice(1)));
  return key.length > 0 && (first === "*" || first === key[0]) && matches(others, key.slice(1));
}

export function matchesPattern(pattern: string, key: string): boolean {
  const wordsOf = (text: string): string[] => (text === "" ? [] : text.split("."));
  return matches(wordsOf(pattern), wordsOf(key));
}
