import type * as Api from "../../../src/contract.js";
import { text } from "../../format.js";

const EXPLANATIONS = new Map([
  ["rejected", "Rejected by a consumer"],
  ["expired", "Its time to live ran out"],
  ["maxlen", "Pushed out by the length limit"],
  ["delivery_limit", "Out of attempts"],
]);

interface Death {
  queue?: string;
  explanation: string;
  /** What its handler threw. */
  error?: string;
  attempts?: string;
  /** It is back in the queue that it died in. */
  isOver: boolean;
}

/** Any publisher can set these headers, to values of any type. */
export function deathOf({ properties: { headers = {} } }: Api.Message, holder: string): Death | undefined {
  const deaths = headers["x-death"];
  const latest: Api.Table | undefined = Array.isArray(deaths) ? deaths[0] : undefined;
  if (typeof latest?.reason !== "string") return undefined;
  const [queue, error, attempts] = [latest.queue, headers["x-error"], headers["x-attempts"]].map((value) =>
    value === undefined ? undefined : text(value),
  );
  return {
    queue,
    error,
    attempts,
    explanation: EXPLANATIONS.get(latest.reason) ?? latest.reason,
    isOver: queue === holder,
  };
}
