// Which of a contract's keys a topic pattern takes: once for the compiler, and once to choose schemas at run time.

import { TopicMatcher } from "@warrenmq/core";
import { EMPTY_TABLE } from "@warrenmq/wire";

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
  const matcher = new TopicMatcher();
  matcher.add({ source: "", destinationType: "queue", destination: "", routingKey: pattern, arguments: EMPTY_TABLE });
  return matcher.match(key).queues.length > 0;
}
