import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type * as Api from "../../../src/contract.js";
import { change, revision } from "../../api/client.js";
import { useLive } from "../../api/use-live.js";
import { count, plural, someOf, timeOfDay } from "../../format.js";
import { place, setQuery } from "../../location.js";
import { ask } from "../../ui/dialog.js";
import { Field, type Values } from "../../ui/form.js";
import { Badge, Button, Card } from "../../ui/layout.js";
import { Empty, ReadProblem } from "../../ui/notices.js";
import { deathOf } from "./death.js";
import { Message } from "./message.js";

const PAGE_SIZE = 10;
const SHOWN_BYTES = 20_000;

const limitField = <Field label="At most" name="count" type="number" min={1} hint="All" />;
const limitOf = (values: Values): number | undefined => (values("count") ? Number(values("count")) : undefined);

/** If nothing could go, that is a failure, and the dialog stays open. */
async function transfer(done: string, address: string, body: object): Promise<string> {
  const { moved, full, skipped } = await change<Api.Transfer>("POST", address, body);
  const report = [
    `${done} ${plural(moved, "message")}.`,
    full.length > 0 && `Others stay here, for lack of room in ${someOf(full)}.`,
    skipped > 0 && `Left ${count(skipped)} that never died, or whose queue is gone.`,
  ]
    .filter(Boolean)
    .join(" ");
  if (moved === 0) throw new Error(report);
  return report;
}

function replay({ vhost, name }: Api.Queue, address: string): void {
  ask({
    title: `Replay the dead letters in ${name}`,
    vhost,
    verb: "Replay",
    body: (
      <>
        <p>Each goes back to the queue that it died in, with a fresh count of attempts.</p>
        {limitField}
      </>
    ),
    submit: (values) => transfer("Replayed", `${address}/replay`, { count: limitOf(values) }),
  });
}

function move({ vhost, name, messages_ready }: Api.Queue, address: string): void {
  ask({
    title: `Move from ${name}, which has ${plural(messages_ready, "ready message")}`,
    vhost,
    verb: "Move",
    body: (
      <div class="fields">
        <Field label="To queue" name="destination" required />
        {limitField}
      </div>
    ),
    submit: (values) =>
      transfer("Moved", `${address}/move`, { destination: values("destination"), count: limitOf(values) }),
  });
}

export function Messages({ queue, address }: { queue: Api.Queue; address: string }): JSX.Element {
  const delayed = place.use().query.has("delayed");
  const [offsets, setOffsets] = useState<number[]>([]);
  const offset = offsets.at(-1) ?? 0;
  const listing = `${address}/${delayed ? "delayed" : "messages"}`;
  const live = useLive<Api.MessagePage>(
    `${listing}?offset=${offset}&count=${PAGE_SIZE}&truncate=${SHOWN_BYTES}`,
    // A list that has messages would slide away under the reader.
    { until: ({ items }) => items.length > 0 },
  );
  const { data, error, readAt } = live.isOutdated ? ({} as typeof live) : live;
  const next = data?.next;
  const hasDead =
    queue.messages_dead > 0 || data?.items.some((message) => deathOf(message, queue.name)?.isOver === false);
  const counted = delayed ? queue.messages_delayed : queue.messages_ready + queue.messages_retrying;
  const nothing =
    offset > 0
      ? "No more messages."
      : counted > 0
        ? "Looking for the messages…"
        : `No message is ${delayed ? "delayed" : "waiting"}.`;

  const tab = (label: string, isDelayed: boolean): JSX.Element => (
    <button
      type="button"
      aria-pressed={delayed === isDelayed}
      onClick={() => {
        setOffsets([]);
        setQuery({ delayed: isDelayed ? "1" : "" });
      }}
    >
      {label}
    </button>
  );
  const actions = (
    <>
      {readAt && <span class="note">As of {timeOfDay(readAt)}</span>}
      <div class="tabs">
        {tab("Queued", false)}
        {tab(`Delayed (${count(queue.messages_delayed)})`, true)}
      </div>
      <Button onClick={() => revision.set(revision.get() + 1)}>Refresh</Button>
      {!delayed && <Button onClick={() => move(queue, address)}>Move</Button>}
      {!delayed && hasDead && <Button onClick={() => replay(queue, address)}>Replay dead letters</Button>}
    </>
  );
  return (
    <Card title="Messages" actions={actions}>
      <ReadProblem error={error} />
      {data?.items.length === 0 && <Empty>{nothing}</Empty>}
      {data?.items.map((message) => (
        <Message key={message.id} message={message} queue={queue} address={address} listing={listing} />
      ))}
      {data?.is_cut && <Empty>More follow. The console reaches no further; mqctl peek_messages does.</Empty>}
      {(next || offsets.length > 0) && (
        <footer class="actions">
          <Badge>Page {offsets.length + 1}</Badge>
          <Button disabled={offsets.length === 0} onClick={() => setOffsets(offsets.slice(0, -1))}>
            Previous
          </Button>
          <Button disabled={!next} onClick={() => next && setOffsets([...offsets, next])}>
            Next
          </Button>
        </footer>
      )}
    </Card>
  );
}
