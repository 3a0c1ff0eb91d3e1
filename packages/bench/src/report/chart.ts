import { round } from "../numbers.js";
import { SUBJECTS } from "../subjects.js";
import type { Results } from "./results.js";
import { standingsIn } from "./standings.js";

const COLOURS = { sdk: "#1f6feb", amqp: "#d97706" };
const INK = "#1f2328";

const WIDTH = 940;
const PLOT_LEFT = 420;
const PLOT_WIDTH = 380;
const PLOT_TOP = 64;
const ROW_HEIGHT = 38;
const BAR_HEIGHT = 13;

const text = (x: number, y: number, content: string, attributes = ""): string =>
  `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${content}</text>`;
const bar = (from: number, to: number, y: number, colour: string): string =>
  `<rect x="${Math.min(from, to).toFixed(1)}" y="${y}" width="${Math.abs(to - from).toFixed(1)}" height="${BAR_HEIGHT}" fill="${colour}"/>`;
const tick = (x: number, y: number): string => bar(x - 1, x + 1, y, INK);

/** A bar for each of Warren's interfaces in each scenario that has a target of its own, on a logarithmic scale. */
export function toSvg({ scenarios }: Results): string {
  const rows = scenarios
    .filter(({ goal }) => goal)
    .map((scenario) => ({
      title: `${scenario.title}${scenario.workload.perSecond ? ", p99" : ""}`,
      bars: standingsIn(scenario).flatMap(({ subject, goal, judged }) => (judged ? { subject, goal, ...judged } : [])),
    }))
    .filter(({ bars }) => bars.length > 0);
  const ratios = [0.5, 2, ...rows.flatMap(({ bars }) => bars.flatMap(({ ratio, goal }) => [ratio, goal]))];
  const [least, most] = [Math.min(...ratios), Math.max(...ratios)];
  const xOf = (ratio: number): number => PLOT_LEFT + (PLOT_WIDTH * Math.log(ratio / least)) / Math.log(most / least);
  const bottom = PLOT_TOP + rows.length * ROW_HEIGHT;
  const heading = "Warren's speed as a multiple of a peer's";

  const legend = (["sdk", "amqp"] as const).flatMap((name, index) => {
    const x = PLOT_LEFT + index * 130;
    return [bar(x, x + BAR_HEIGHT, 36, COLOURS[name]), text(x + 19, 47, SUBJECTS[name].title)];
  });
  const plot = rows.flatMap(({ title, bars }, row) => {
    const top = PLOT_TOP + row * ROW_HEIGHT;
    return [
      text(PLOT_LEFT - 10, top + 19, title, 'text-anchor="end"'),
      ...bars.flatMap(({ subject, goal, peer, ratio }, index) => {
        const y = top + index * (BAR_HEIGHT + 2);
        const label = text(xOf(Math.max(ratio, goal, 1)) + 6, y + 11, `${round(ratio, 2)}× ${SUBJECTS[peer].title}`);
        return [bar(xOf(1), xOf(ratio), y, COLOURS[subject]), tick(xOf(goal), y), label];
      }),
    ];
  });

  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${bottom + 28}" role="img" font-family="system-ui, sans-serif" font-size="12" fill="${INK}">`,
    `<title>${heading}</title>`,
    '<rect width="100%" height="100%" fill="#fff"/>',
    text(PLOT_LEFT, 24, heading, 'font-size="15" font-weight="600"'),
    ...legend,
    tick(PLOT_LEFT + 270, 36),
    text(PLOT_LEFT + 279, 47, "Target"),
    ...plot,
    `<path d="M${xOf(1).toFixed(1)} ${PLOT_TOP - 6}V${bottom}" stroke="${INK}" stroke-dasharray="3 3"/>`,
    text(xOf(1), bottom + 16, "As fast as the peer (logarithmic scale)", 'text-anchor="middle"'),
    "</svg>\n",
  ].join("\n");
}
