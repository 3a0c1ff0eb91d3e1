import { mapInTurns, sortInTurns } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import { checkPattern } from "@warrenmq/core";
import { z } from "zod";
import { badRequest, HttpError } from "./errors.js";
import { check, flag } from "./input.js";

const DEFAULT_PAGE_SIZE = 100;
const MAX_PAGE_SIZE = 500;
const MAX_COLUMNS = 100;
const MAX_NAME_LENGTH = 255;
const MAX_FILTER_MS = 5000;
/** A connection also goes by the name that its client gave it. */
const NAME_FIELDS = ["name", "user_provided_name"];
/** What `search` looks through: a connection is also found by its user and its client library. */
const SEARCHED_FIELDS = [...NAME_FIELDS, "user", "client_properties.product"];

const ListingQuery = z.object({
  page: z.string().optional(),
  page_size: z.string().optional(),
  name: z.string().optional(),
  search: z.string().optional(),
  use_regex: flag,
  sort: z.string().optional(),
  sort_reverse: flag,
});

const ColumnsQuery = z.object({
  columns: z
    .string()
    .transform((text) => text.split(",").filter(Boolean))
    .pipe(z.array(z.string()).max(MAX_COLUMNS))
    .optional(),
});

/** Rows whose costly fields are read only for those that the reply needs. */
export interface LazyRows<Row extends object> {
  rows: readonly Row[];
  complete(rows: readonly Row[]): Promise<readonly object[]>;
}

function valueAt(row: unknown, path: readonly string[]): unknown {
  let value = row;
  for (const step of path) {
    if (typeof value !== "object" || value === null || !Object.hasOwn(value, step)) return undefined;
    value = (value as Record<string, unknown>)[step];
  }
  return value;
}

type SortKey = number | string | undefined;

/** Tables and lists have no order. */
function sortKey(value: unknown): SortKey {
  if (typeof value === "object" || value === undefined) return undefined;
  return typeof value === "number" ? value : String(value);
}

function compare(a: SortKey, b: SortKey): number {
  if (a === b) return 0;
  if (a === undefined) return -1;
  if (b === undefined) return 1;
  if (typeof a === "number" && typeof b === "number") return a - b;
  return Number(String(a) > String(b)) - Number(String(a) < String(b));
}

/** Ties keep their order, so that a page does not shuffle between reads. */
async function sorted<Row>(rows: readonly Row[], field: string, reverse = false): Promise<Row[]> {
  const path = field.split(".");
  const keyed = await mapInTurns(rows, (row) => ({ row, key: sortKey(valueAt(row, path)) }));
  return (await sortInTurns(keyed, (a, b) => compare(a.key, b.key) * (reverse ? -1 : 1))).map(({ row }) => row);
}

function pick(row: object, paths: readonly string[][]): object {
  const picked = [...new Set(paths.map(([field = ""]) => field))].flatMap((field) => {
    const value = valueAt(row, [field]);
    const inner = paths.filter(([first]) => first === field).map((path) => path.slice(1));
    if (value === undefined) return [];
    const isWhole = inner.some((path) => path.length === 0) || typeof value !== "object" || value === null;
    return [[field, isWhole ? value : pick(value, inner)]];
  });
  return Object.fromEntries(picked);
}

/** Applies `?columns=name,message_stats.publish`. */
export function columnPicker(query: unknown): (row: object) => object {
  const paths = check(ColumnsQuery, query).columns?.map((column) => column.split("."));
  return paths?.length ? (row) => pick(row, paths) : (row) => row;
}

function pageAsked(query: z.infer<typeof ListingQuery>): { page: number; size: number } | undefined {
  if (query.page === undefined) return undefined;
  const [page, size] = [Number(query.page), Number(query.page_size ?? DEFAULT_PAGE_SIZE)];
  if ([page, size].every((value) => Number.isInteger(value) && value > 0) && size <= MAX_PAGE_SIZE)
    return { page, size };
  const reason = `Invalid pagination parameters: page starts at 1, and page_size is 1 to ${MAX_PAGE_SIZE}`;
  throw new HttpError(400, "invalid_pagination_parameters", reason);
}

async function named<Row>(
  rows: readonly Row[],
  { search, name = search, use_regex }: z.infer<typeof ListingQuery>,
): Promise<readonly Row[]> {
  if (!name) return rows;
  const part = name.toLowerCase();
  const matches = use_regex ? checkPattern(name) : (text: string) => text.toLowerCase().includes(part);
  const paths = (name === search ? SEARCHED_FIELDS : NAME_FIELDS).map((field) => field.split("."));
  let spentMs = 0;
  return mapInTurns(rows, (row) => {
    if (spentMs > MAX_FILTER_MS) throw badRequest(`The name filter needs more than ${MAX_FILTER_MS / 1000} s`);
    const startedAt = performance.now();
    const isMatch = paths.some((path) => {
      const value = valueAt(row, path);
      return typeof value === "string" && matches(value.slice(0, MAX_NAME_LENGTH));
    });
    spentMs += performance.now() - startedAt;
    return isMatch ? row : undefined;
  });
}

/** Filters, sorts, pages and trims rows as RabbitMQ's query parameters say. */
export async function listing<Row extends object>(
  source: readonly Row[] | LazyRows<Row>,
  rawQuery: unknown,
): Promise<readonly object[] | Api.Page<object>> {
  const query = check(ListingQuery, rawQuery);
  const asked = pageAsked(query);
  const pickColumns = columnPicker(rawQuery);
  const { rows, complete }: LazyRows<Row> =
    "rows" in source ? source : { rows: source, complete: async (same) => same };

  const matching = await sorted(await sorted(await named(rows, query), "name"), "vhost");
  const pageCount = asked ? Math.ceil(matching.length / asked.size) : 1;
  if (asked && asked.page > Math.max(1, pageCount)) {
    const reason = `Page out of range, page: ${asked.page} page size: ${asked.size}, len: ${matching.length}`;
    throw new HttpError(400, "page_out_of_range", reason);
  }
  const arrange = async <Item>(all: readonly Item[]): Promise<Item[]> => {
    const ordered = await sorted(all, query.sort ?? "vhost", query.sort_reverse ?? false);
    return asked ? ordered.slice((asked.page - 1) * asked.size, asked.page * asked.size) : ordered;
  };
  const sortsByCostlyField = query.sort !== undefined && valueAt(matching[0], query.sort.split(".")) === undefined;
  const chosen = sortsByCostlyField ? await arrange(await complete(matching)) : await complete(await arrange(matching));
  const items = await mapInTurns(chosen, pickColumns);
  if (!asked) return items;
  return {
    filtered_count: matching.length,
    item_count: items.length,
    items,
    page: asked.page,
    page_count: pageCount,
    page_size: asked.size,
    total_count: rows.length,
  };
}
