import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { useLive } from "../api/use-live.js";
import { plural } from "../format.js";

/** How many rows a listing has, for a sentence such as "This closes 3 connections". */
export function LiveCount({ of, noun }: { of: string; noun: string }): JSX.Element {
  const { data } = useLive<Api.Page<unknown>>(`${of}?page=1&page_size=1`);
  return <>{data ? plural(data.total_count, noun) : `its ${noun}s`}</>;
}
