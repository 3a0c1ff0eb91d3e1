import { createHash } from "node:crypto";

/** Choices that a seed repeats. The timing of real processes still varies from run to run. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: string) {}

  between(least: number, most: number): number {
    const digest = createHash("sha1")
      .update(`${this.seed}:${this.draws++}`)
      .digest();
    return least + (digest.readUInt32BE() % (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    if (choices.length === 0) throw new Error("nothing to pick from");
    return choices[this.between(0, choices.length - 1)] as T;
  }

  shuffle<T>(items: readonly T[]): T[] {
    const left = [...items];
    return items.flatMap(() => left.splice(this.between(0, left.length - 1), 1));
  }
}
