import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { exchangeName, pairs } from "../../format.js";
import { queueLink, routingLink } from "../../location.js";
import { BOX, type Box, layOut, type Wire } from "./layout.js";

const MARGIN = 12;
const LABEL_STEP = 14;

const shorten = (text: string, length: number): string =>
  text.length > length ? `${text.slice(0, length - 1)}…` : text;
const isFollowed = (wire: Wire): boolean => wire.links.some((link) => link.followed);

function describe(link: Api.RouteLink): string {
  return link.alternate ? "otherwise" : `${link.routing_key} ${pairs(link.arguments)}`.trim();
}

interface PictureProps {
  vhost: string;
  start: string;
  route: Api.Route;
  /** Keeps the typed message when another exchange is clicked. */
  linkSuffix: string;
}

export function Picture({ vhost, start, route, linkSuffix }: PictureProps): JSX.Element {
  const { boxes, wires, width, height } = layOut(start, route.links);
  const size = { width: width + 2 * MARGIN, height: height + 2 * MARGIN };
  const types = new Map(route.exchanges.map(({ name, type }) => [name, type.replace(/^x-/, "")]));
  // Drawn last, the followed wires lie on top.
  const layered = wires.toSorted((a, b) => Number(isFollowed(a)) - Number(isFollowed(b)));
  return (
    <div class="scroll">
      <svg
        class="picture"
        {...size}
        viewBox={`${-MARGIN} ${-MARGIN} ${size.width} ${size.height}`}
        aria-label="Bindings"
      >
        {layered.map((wire) => (
          <Line key={`${wire.from.name}/${wire.to.kind}/${wire.to.name}`} wire={wire} siblings={wires} />
        ))}
        {boxes.map((box) => (
          <Shape
            key={`${box.kind}:${box.name}`}
            box={box}
            caption={box.kind === "queue" ? "queue" : (types.get(box.name) ?? "missing")}
            href={box.kind === "queue" ? queueLink(vhost, box.name) : routingLink(vhost, box.name) + linkSuffix}
          />
        ))}
      </svg>
    </div>
  );
}

function Line({ wire, siblings }: { wire: Wire; siblings: Wire[] }): JSX.Element {
  const { from, to, links } = wire;
  // Wires into one box arrive side by side, so that their labels do not overlap.
  const arriving = siblings.filter((other) => other.to === to).sort((a, b) => a.from.y - b.from.y);
  const step = Math.min(LABEL_STEP, BOX.height / arriving.length);
  const endY = to.y + BOX.height / 2 + (arriving.indexOf(wire) - (arriving.length - 1) / 2) * step;
  const startX = from.x + BOX.width;
  const startY = from.y + BOX.height / 2;
  const followed = links.filter((link) => link.followed);
  const label = (followed.length ? followed : links).map(describe).join(", ");
  return (
    <g class={followed.length ? "reached" : undefined}>
      <title>{links.map(describe).join("\n")}</title>
      <path
        class={links.every((link) => link.alternate) ? "alternate" : undefined}
        d={`M${startX} ${startY}C${startX + 36} ${startY} ${startX + 16} ${endY} ${startX + 52} ${endY}H${to.x}`}
      />
      {(step === LABEL_STEP || followed.length > 0) && (
        <text class="key" x={to.x - 10} y={endY}>
          {shorten(label, Math.max(18, (to.x - startX - 62) / 7))}
        </text>
      )}
    </g>
  );
}

function Shape({ box, caption, href }: { box: Box; caption: string; href: string }): JSX.Element {
  const name = exchangeName(box.name);
  return (
    <a href={href} class={box.reached ? "reached" : undefined} aria-label={`${box.kind} ${name}`}>
      <title>{name}</title>
      <rect x={box.x} y={box.y} {...BOX} rx={box.kind === "queue" ? 5 : BOX.height / 2} />
      <text x={box.x + 14} y={box.y + BOX.height / 2}>
        {shorten(name, 25 - caption.length)}
      </text>
      <text class="kind" x={box.x + BOX.width - 12} y={box.y + BOX.height / 2}>
        {caption}
      </text>
    </a>
  );
}
