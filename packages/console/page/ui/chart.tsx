import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import UPlot from "uplot";
import { shortCount } from "../format.js";
import { theme } from "../store.js";
import { Card } from "./layout.js";

export interface Line {
  label: string;
  colour: string;
  /** One for each of the chart's times. */
  values: number[];
  current: number;
}

interface ChartProps {
  title: string;
  /** In seconds, oldest first. */
  times: number[];
  lines: Line[];
  format(value: number): string;
}

const HEIGHT = 200;
const clock = (seconds: number): string => new Date(seconds * 1000).toLocaleTimeString([], { hourCycle: "h23" });

/** A line that never leaves zero would only cover the first. */
const drawnValues = ({ values }: Line, index: number): (number | null)[] =>
  index === 0 || values.some(Boolean) ? values : values.map(() => null);

function optionsFor(element: HTMLElement, lines: Line[], onHover: (index?: number) => void): UPlot.Options {
  const axis: UPlot.Axis = {
    stroke: () => getComputedStyle(element).color,
    font: `11px ${getComputedStyle(element).fontFamily}`,
    ticks: { show: false },
    grid: { stroke: "#8882", width: 1 },
  };
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [10, 36, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false } },
    scales: { y: { range: (_plot, _min, max) => [0, Math.max(4, max * 1.1)] } },
    axes: [
      { ...axis, size: 30, space: 90, grid: { show: false }, values: (_plot, ticks) => ticks.map(clock) },
      { ...axis, size: 48, space: 36, values: (_plot, ticks) => ticks.map(shortCount) },
    ],
    series: [
      {},
      ...lines.map(({ colour }, index) => ({
        stroke: colour,
        fill: index === 0 ? `${colour}1a` : undefined,
        width: 1.75,
        points: { show: false },
      })),
    ],
    hooks: { setCursor: [(plot) => onHover(plot.cursor.idx ?? undefined)] },
  };
}

export function Chart({ title, times, lines, format }: ChartProps): JSX.Element {
  const holder = useRef<HTMLDivElement>(null);
  const [plot, setPlot] = useState<UPlot>();
  const [hovered, setHovered] = useState<number>();

  useEffect(() => {
    const element = holder.current;
    if (!element) return;
    const created = new UPlot(optionsFor(element, lines, setHovered), [[], ...lines.map(() => [])], element);
    const resizing = new ResizeObserver(() => created.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizing.observe(element);
    setPlot(created);
    return () => {
      resizing.disconnect();
      created.destroy();
    };
  }, [theme.use()]);
  useEffect(() => plot?.setData([times, ...lines.map(drawnValues)]), [plot, times]);

  const hoveredTime = times[hovered ?? -1];
  return (
    <Card title={title} actions={hoveredTime && <span class="note">{clock(hoveredTime)}</span>}>
      <ul class="legend">
        {lines.map(({ label, colour, values, current }) => (
          <li key={label} style={{ "--colour": colour }}>
            {label} <b>{format(values[hovered ?? -1] ?? current)}</b>
          </li>
        ))}
      </ul>
      <div class="chart" ref={holder} />
    </Card>
  );
}
