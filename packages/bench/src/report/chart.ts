import { SUBJECTS } from "../subjects.js";
import { againstRabbitmq, measured, type Results, round, type ScenarioResult } from "./results.js";

const SERIES = [
  { name: "sdk", colour: "#1f6feb" },
  { name: "amqp", colour: "#d97706" },
] as const;

const WIDTH = 860;
const PLOT_LEFT = 370;
const PLOT_WIDTH = 430;
const PLOT_TOP = 64;
const ROW_HEIGHT = 38;
const BAR_HEIGHT = 13;
const KEPT_PACE = 0.95;

const text = (x: number, y: number, content: string, attributes = ""): string =>
  `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${content}</text>`;
const bar = (x: number, y: number, width: number, colour: string): string =>
  `<rect x="${x}" y="${y}" width="${width.toFixed(1)}" height="${BAR_HEIGHT}" fill="${colour}"/>`;

/** The latency of a subject that fell behind the pace is that of its backlog, and says only how long the run was. */
function allKeptPace(scenario: ScenarioResult): boolean {
  return measured(scenario).every(([, { perSecond }]) => perSecond >= KEPT_PACE * (scenario.workload.perSecond ?? 0));
}

/** A bar for each of Warren's interfaces in each scenario that RabbitMQ ran too. */
export function toSvg({ scenarios }: Results): string {
  const rows = scenarios
    .filter(allKeptPace)
    .map((scenario) => ({
      title: `${scenario.title}${scenario.workload.perSecond ? ", p99" : ""}`,
      ratios: SERIES.map(({ name }) => againstRabbitmq(scenario, name)?.ratio),
    }))
    .filter(({ ratios }) => ratios.some(Boolean));
  const unitWidth = PLOT_WIDTH / Math.max(1, ...rows.flatMap(({ ratios }) => ratios.map((ratio) => ratio ?? 0)));
  const bottom = PLOT_TOP + rows.length * ROW_HEIGHT;
  const parity = PLOT_LEFT + unitWidth;
  const heading = "Warren's speed as a multiple of RabbitMQ's";

  const legend = SERIES.flatMap(({ name, colour }, index) => {
    const x = PLOT_LEFT + index * 130;
    return [bar(x, 36, BAR_HEIGHT, colour), text(x + 19, 47, SUBJECTS[name].title)];
  });
  const bars = rows.flatMap(({ title, ratios }, row) => {
    const top = PLOT_TOP + row * ROW_HEIGHT;
    return [
      text(PLOT_LEFT - 10, top + 19, title, 'text-anchor="end"'),
      ...SERIES.flatMap(({ colour }, index) => {
        const [ratio, y] = [ratios[index], top + index * (BAR_HEIGHT + 2)];
        if (ratio === undefined) return [];
        const end = Math.max(PLOT_LEFT + ratio * unitWidth, parity);
        return [bar(PLOT_LEFT, y, ratio * unitWidth, colour), text(end + 6, y + 11, `${round(ratio, 2)}×`)];
      }),
    ];
  });

  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 28}" role="img" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328">`,
    `<title>${heading}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(PLOT_LEFT, 24, heading, 'font-size="15" font-weight="600"'),
    ...legend,
    ...bars,
    `<path d="M${parity.toFixed(1)} ${PLOT_TOP - 6}V${bottom}" stroke="#1f2328" stroke-dasharray="3 3"/>`,
    text(parity, bottom + 16, "RabbitMQ", 'text-anchor="middle"'),
    "</svg>\n",
  ].join("\n");
}
