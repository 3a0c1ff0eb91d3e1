import type { ComponentChildren, JSX } from "preact";
import { count } from "../format.js";
import { Empty } from "./notices.js";

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  kind?: "number" | "actions";
  /** The field that the server sorts by. */
  sort?: string;
}

export interface Order {
  field: string;
  descending: boolean;
}

export interface TableProps<Row> {
  /** `false` leaves a column out. */
  columns: (Column<NoInfer<Row>> | false)[];
  /** Missing while they load. */
  rows?: readonly Row[];
  /** Why there are none. */
  error?: Error;
  rowKey(row: NoInfer<Row>): string;
  empty: string;
  order?: Order;
  onOrder?(order: Order): void;
}

export const keyInVhost = (row: { vhost: string; name: string }): string => JSON.stringify([row.vhost, row.name]);

export const vhostColumn: Column<{ vhost: string }> = { title: "Virtual host", cell: (row) => row.vhost };

/** Zeroes recede, so that the eye finds the rows where something happens. */
export function Amount({ value, format = count }: { value: number; format?(value: number): string }): JSX.Element {
  return <span class={value ? undefined : "faint"}>{format(value)}</span>;
}

export function Table<Row>({ rows, error, rowKey, empty, order, onOrder, ...props }: TableProps<Row>): JSX.Element {
  if (!rows?.length) return <Empty>{rows ? empty : (error?.message ?? "Loading…")}</Empty>;
  const columns = props.columns.filter((column) => column !== false);
  return (
    <div class="scroll">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <Heading key={column.title} column={column} order={order} onOrder={onOrder} />
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)}>
              {columns.map(({ title, kind, cell }) => (
                <td key={title} class={kind}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Heading<Row>(props: { column: Column<Row> } & Pick<TableProps<Row>, "order" | "onOrder">): JSX.Element {
  const { column, order, onOrder } = props;
  const field = column.sort;
  if (!field || !onOrder) return <th class={column.kind}>{column.title}</th>;
  const current = order?.field === field ? order : undefined;
  const descending = current ? !current.descending : column.kind === "number";
  return (
    <th class={column.kind} aria-sort={current && (current.descending ? "descending" : "ascending")}>
      <button type="button" onClick={() => onOrder({ field, descending })}>
        {column.title}
      </button>
    </th>
  );
}
