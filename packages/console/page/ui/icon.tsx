import type { JSX } from "preact";

const circle = "M10 2.5a7.5 7.5 0 1 0 0 15 7.5 7.5 0 0 0 0-15";

const outlines = {
  pulse: "M2 10.5h3.5L8 4l4 12 2.5-5.5H18",
  queue: "M3 5h14v10H3zM7.7 5v10M12.3 5v10",
  swap: "M3 6.5h13l-3-3M17 13.5H4l3 3",
  fork: "M2.5 10H7c3.5 0 2.5-5 6-5h4.5M7 10c3.5 0 2.5 5 6 5h4.5M7 10h10.5",
  plug: "M7.5 2.5v4M12.5 2.5v4M5 6.5h10V9a5 5 0 0 1-10 0zM10 14v3.5",
  clock: `${circle}M10 6v4.3l2.7 1.7`,
  sliders: "M3 6h8m4 0h2M3 14h2m4 0h8M13 4a2 2 0 1 0 0 4 2 2 0 0 0 0-4M7 12a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  person: "M10 3a3.2 3.2 0 1 0 0 6.4A3.2 3.2 0 0 0 10 3M3.8 17a6.3 5 0 0 1 12.4 0",
  contrast: `${circle}v15M10 6.5h4M10 10h5.5M10 13.5h4`,
  leave: "M8 3.5H4v13h4M8.5 10H17l-3-3m3 3-3 3",
};

export type IconName = keyof typeof outlines;

export function Icon({ name }: { name: IconName }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 20 20" aria-hidden="true">
      <path d={outlines[name]} />
    </svg>
  );
}
