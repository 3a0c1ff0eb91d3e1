import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type * as Api from "../../src/contract.js";
import { useLive } from "../api/use-live.js";
import { count } from "../format.js";
import { place, setQuery } from "../location.js";
import { Button } from "./layout.js";
import { Table, type TableProps } from "./table.js";

const PAGE_SIZE = 50;

interface PagedTableProps<Row> extends Pick<TableProps<Row>, "columns" | "rowKey" | "empty"> {
  source: string;
  /** What the rows are, in the plural. */
  noun: string;
}

/** Holds back a value until typing pauses. */
export function useSettled(value: string): string {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), 60);
    return () => clearTimeout(timer);
  }, [value]);
  return settled;
}

/** A table that the server searches, sorts and pages, so that its cost does not grow with the listing. */
export function PagedTable<Row>({ source, noun, empty, ...table }: PagedTableProps<Row>): JSX.Element {
  const { query } = place.use();
  const search = query.get("search") ?? "";
  const page = Number(query.get("page") ?? 1);
  const order = { field: query.get("sort") ?? "name", descending: query.has("descending") };
  const parameters = new URLSearchParams({
    page: String(page),
    page_size: String(PAGE_SIZE),
    search: useSettled(search.trim()),
    sort: order.field,
    sort_reverse: String(order.descending),
  });
  const { data, error } = useLive<Api.Page<Row>>(`${source}?${parameters}`);
  // Deletions can take away the page on show.
  useEffect(() => {
    if (error?.status === 400 && page !== 1) setQuery({ page: "" });
  }, [error]);

  return (
    <section class="card" aria-label={noun}>
      <header>
        <input
          type="search"
          aria-label={`Search ${noun}`}
          placeholder={`Search ${noun} (press /)`}
          value={search}
          onInput={(event) => setQuery({ search: event.currentTarget.value, page: "" })}
        />
        {data && <Pager {...data} />}
      </header>
      <Table
        {...table}
        rows={data?.items}
        error={error}
        empty={search ? `No ${noun} match.` : empty}
        order={order}
        onOrder={({ field, descending }) => setQuery({ sort: field, descending: descending ? "1" : "", page: "" })}
      />
    </section>
  );
}

function Pager({ page, page_count, item_count, filtered_count }: Api.Page<unknown>): JSX.Element {
  if (page_count <= 1) return <span class="note">{count(filtered_count)} in all</span>;
  const skipped = (page - 1) * PAGE_SIZE;
  return (
    <div class="actions">
      <span class="note">
        {count(skipped + 1)}–{count(skipped + item_count)} of {count(filtered_count)}
      </span>
      <Button disabled={page === 1} onClick={() => setQuery({ page: String(page - 1) })}>
        Previous
      </Button>
      <Button disabled={page === page_count} onClick={() => setQuery({ page: String(page + 1) })}>
        Next
      </Button>
    </div>
  );
}
