import { type Addresses, collectAnswers } from "./answers.js";
import { expectedOfWarren, findDifferences } from "./differences.js";
import { record } from "./recording.js";

/** Prints each difference that is not a known one, and says whether there was none. */
export async function compareHttp(rabbitmq: Addresses, warren: Addresses, shouldRecord: boolean): Promise<boolean> {
  const [theirs, ours] = await Promise.all([collectAnswers(rabbitmq), collectAnswers(warren)]);
  const expected = expectedOfWarren(theirs);
  if (shouldRecord) await record(expected);
  const differences = findDifferences(expected, ours);
  for (const difference of differences) console.log(difference);
  console.table({
    requests: Object.keys(theirs).length,
    compared: Object.keys(expected).length,
    differences: differences.length,
  });
  return differences.length === 0;
}
