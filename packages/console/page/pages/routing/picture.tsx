import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type * as Api from "../../../src/contract.js";
import { exchangeName, pairs } from "../../format.js";
import { queueLink, routingLink } from "../../location.js";
import { BOX, type Box, layOut, type Wire } from "./layout.js";

const MARGIN = 12;
const LABEL_STEP = 14;

/** East Asian characters and emoji take two columns. */
const WIDE = /[\u1100-\u115f\u2e80-\ud7a3\uf900-\ufaff\uff00-\uff60\u{1f300}-\u{3ffff}]/gu;
const columnsOf = (text: string): number => [...text].length + (text.match(WIDE)?.length ?? 0);

/** Cuts out the middle, because names that look alike mostly differ at the end. */
function shorten(text: string, columns: number): string {
  const characters = [...text];
  let shown = text;
  for (let kept = Math.min(characters.length - 1, Math.floor(columns)); columnsOf(shown) > columns; kept--) {
    const head = Math.floor(kept / 3);
    shown = `${characters.slice(0, head).join("")}…${characters.slice(head - kept).join("")}`;
  }
  return shown;
}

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
  const frame = useRef<HTMLDivElement>(null);
  const goal = boxes.find(({ kind, reached }) => reached && kind === "queue");
  useLayoutEffect(() => {
    if (!goal || !frame.current) return;
    const { clientWidth, clientHeight } = frame.current;
    frame.current.scrollTo(goal.x + BOX.width + 2 * MARGIN - clientWidth, goal.y + 3 * BOX.height - clientHeight);
  }, [goal?.x, goal?.y]);
  return (
    <div ref={frame} class="scroll picture-frame">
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
