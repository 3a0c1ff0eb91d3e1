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

export function matchesPattern(pattern: string, key: string): boolean {
  const words = key.split(".");
  // Whether the pattern so far can take exactly the first `count` words.
  let takes = [true, ...words.map(() => false)];
  for (const part of pattern.split(".")) {
    const before = takes;
    takes = before.map((_, count) =>
      part === "#"
        ? before.slice(0, count + 1).includes(true)
        : before[count - 1] === true && (part === "*" || part === words[count - 1]),
    );
  }
  return takes[words.length] === true;
}
