import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { useLive } from "../../api/use-live.js";
import { count, timeOfDay } from "../../format.js";
import { queueLink, routingLink } from "../../location.js";
import { Card } from "../../ui/layout.js";
import { Table } from "../../ui/table.js";
import { deathOf } from "./death.js";

const LINKED_QUEUES = 3;
/** The most that one read gives. */
const EXAMINED = 100;

function Links({ label, vhost, names }: { label: string; vhost: string; names: readonly string[] }): JSX.Element {
  return (
    <span class="links">
      {` · ${label} `}
      {names.slice(0, LINKED_QUEUES).map((name) => (
        <a key={name} href={queueLink(vhost, name)}>
          {name}
        </a>
      ))}
      {names.length > LINKED_QUEUES && `and ${count(names.length - LINKED_QUEUES)} more`}
    </span>
  );
}

/** Leads to the queues that hold this one's dead letters, and to those whose dead letters it holds. */
export function DeadLetterLinks({ queue }: { queue: Api.Queue }): JSX.Element {
  const { vhost, features, dead_letter_targets: targets = [], dead_letter_sources: sources = [] } = queue;
  const exchange = features["dead-letter-exchange"];
  return (
    <>
      {targets.length > 0 && <Links label="Dead letters go to" vhost={vhost} names={targets} />}
      {targets.length === 0 && typeof exchange === "string" && (
        <span class="links">
          {" · "}No queue is known to get its dead letters: <a href={routingLink(vhost, exchange)}>see their route</a>
        </span>
      )}
      {sources.length > 0 && <Links label="Holds dead letters of" vhost={vhost} names={sources} />}
    </>
  );
}

/** The dead letters at the head of the queue, grouped by where and why they died. */
export function Causes({ queue, address }: { queue: Api.Queue; address: string }): JSX.Element | null {
  // Redis sends the server every body, however little of it the page wants, so this is not polled.
  const { data, readAt = 0 } = useLive<Api.MessagePage>(`${address}/messages?count=${EXAMINED}&truncate=0`, {
    until: () => true,
  });
  const deaths =
    data?.items.flatMap((message) => deathOf(message, queue.name) ?? []).filter(({ isOver }) => !isOver) ?? [];
  if (deaths.length === 0) return null;
  const groups = Map.groupBy(deaths, (death) => JSON.stringify([death.queue, death.error ?? death.explanation]));
  const rows = [...groups]
    .map(([key, alike]) => ({ key, ...alike[0], amount: alike.length }))
    .sort((a, b) => b.amount - a.amount);
  const scope = data?.next ? `Among the first ${count(data.items.length)} messages, as` : "As";
  return (
    <Card
      title="Why they died"
      actions={
        <span class="note">
          {scope} of {timeOfDay(readAt)}
        </span>
      }
    >
      <Table
        rows={rows}
        rowKey={({ key }) => key}
        empty="No dead letters."
        columns={[
          { title: "Error", cell: ({ error, explanation }) => error ?? explanation },
          { title: "Died in", cell: ({ queue: name }) => name && <a href={queueLink(queue.vhost, name)}>{name}</a> },
          { title: "Messages", kind: "number", cell: ({ amount }) => count(amount) },
        ]}
      />
    </Card>
  );
}
