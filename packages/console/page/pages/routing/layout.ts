import type * as Api from "../../../src/contract.js";

export const BOX = { width: 210, height: 32 };
const COLUMN_GAP = 190;
const ROW_HEIGHT = 44;
/** Keeps an exchange with many bindings on the first screen. */
const MAX_ROWS_ABOVE = 5;

export interface Box {
  kind: "queue" | "exchange";
  name: string;
  x: number;
  y: number;
  reached: boolean;
}

/** All the links between two boxes, drawn as one line. */
export interface Wire {
  from: Box;
  to: Box;
  links: Api.RouteLink[];
}

export interface Layout {
  boxes: Box[];
  wires: Wire[];
  width: number;
  height: number;
}

/** Exchanges go in columns by their distance from a source, and queues in the last. */
export function layOut(start: string, links: Api.RouteLink[]): Layout {
  const boxes = new Map<string, Box>();
  const boxFor = (kind: Box["kind"], name: string): Box => {
    const box = boxes.get(`${kind}:${name}`) ?? { kind, name, x: 0, y: 0, reached: false };
    boxes.set(`${kind}:${name}`, box);
    return box;
  };
  boxFor("exchange", start).reached = true;
  const wires: Wire[] = [];
  for (const link of links) {
    const from = boxFor("exchange", link.source);
    const to = boxFor(link.destination_type, link.destination);
    to.reached ||= link.followed;
    const wire = wires.find((other) => other.from === from && other.to === to);
    if (wire) wire.links.push(link);
    else wires.push({ from, to, links: [link] });
  }
  const all = [...boxes.values()];
  place(all, wires);
  return {
    boxes: all,
    wires,
    width: Math.max(...all.map((box) => box.x)) + BOX.width,
    height: Math.max(...all.map((box) => box.y)) + BOX.height,
  };
}

/** Walks depth first, giving each leaf a row of its own and each exchange the middle of the rows that it opened. */
function place(boxes: Box[], wires: Wire[]): void {
  const columns = new Map<Box, number>();
  let rows = 0;
  const visit = (box: Box, column: number): void => {
    columns.set(box, column);
    const firstRow = rows;
    for (const { from, to } of wires) if (from === box && !columns.has(to)) visit(to, column + 1);
    if (rows === firstRow) rows++;
    box.y = Math.min((firstRow + rows - 1) / 2, firstRow + MAX_ROWS_ABOVE) * ROW_HEIGHT;
  };
  const sources = boxes.filter((box) => !wires.some(({ to }) => to === box));
  // What is left after the sources hangs from a cycle of exchanges.
  for (const box of [...sources, ...boxes]) if (!columns.has(box)) visit(box, 0);
  const lastColumn = Math.max(...boxes.map((box) => (box.kind === "exchange" ? (columns.get(box) ?? 0) + 1 : 0)));
  for (const [box, column] of columns) box.x = (box.kind === "queue" ? lastColumn : column) * (BOX.width + COLUMN_GAP);
}
