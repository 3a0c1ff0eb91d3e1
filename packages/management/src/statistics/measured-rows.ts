import { mapInTurns } from "@warrenmq/base";
import type { LazyRows } from "../http/listing.js";
import type { Call } from "../http/routes.js";
import { checkSampleCount, SampleQuery } from "./figures.js";

/** A listing whose rates and samples are worked out only for the rows on the page. */
export function measuredRows<Row extends object, Counted = Row>(
  { query }: Pick<Call, "query">,
  rows: readonly Row[],
  toJson: (row: Counted, asked: SampleQuery) => object,
  count: (rows: readonly Row[]) => Promise<readonly Counted[]> = async (same) => same as unknown as Counted[],
): LazyRows<Row> {
  const asked = query(SampleQuery);
  return {
    rows,
    async complete(chosen) {
      checkSampleCount(chosen.length, asked);
      return mapInTurns(await count(chosen), (row) => toJson(row, asked));
    },
  };
}
