import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type * as Api from "../../../src/contract.js";
import { change, revision } from "../../api/client.js";
import { useLive } from "../../api/use-live.js";
import { count, plural } from "../../format.js";
import { place, setQuery } from "../../location.js";
import { ask } from "../../ui/dialog.js";
import { Field, type Values } from "../../ui/form.js";
import { Badge, Button, Card } from "../../ui/layout.js";
import { Empty, Problem } from "../../ui/notices.js";
import { deathOf, Message } from "./message.js";

const PAGE_SIZE = 10;
const SHOWN_BYTES = 20_000;

const limitField = <Field label="At most" name="count" type="number" hint="All" />;
const limitOf = (values: Values): number | undefined => (values("count") ? Number(values("count")) : undefined);

function replay(address: string): void {
  ask({
    title: "Replay dead letters",
    verb: "Replay",
    body: (
      <>
        <p>Each goes back to the queue that it died in, with a fresh count of attempts.</p>
        {limitField}
      </>
    ),
    async submit(values) {
      const { moved } = await change<{ moved: number }>("POST", `${address}/replay`, { count: limitOf(values) });
      return `Replayed ${plural(moved, "message")}.`;
    },
  });
}

function move(address: string): void {
  ask({
    title: "Move ready messages",
    verb: "Move",
    body: (
      <div class="fields">
        <Field label="To queue" name="destination" required />
        {limitField}
      </div>
    ),
    async submit(values) {
      const body = { destination: values("destination"), count: limitOf(values) };
      const { moved } = await change<{ moved: number }>("POST", `${address}/move`, body);
      return `Moved ${plural(moved, "message")}.`;
    },
  });
}

export function Messages({ queue, address }: { queue: Api.Queue; address: string }): JSX.Element {
  const delayed = place.use().query.has("delayed");
  const [offsets, setOffsets] = useState<number[]>([]);
  const parameters = new URLSearchParams({ count: String(PAGE_SIZE), truncate: String(SHOWN_BYTES) });
  parameters.set("offset", String(offsets.at(-1) ?? 0));
  // Not polled: the list would slide away under the reader.
  const listing = `${address}/${delayed ? "delayed" : "messages"}?${parameters}`;
  const { data, error } = useLive<Api.MessagePage>(listing, { everyMs: false });
  const next = data?.next;
  const reasons = data?.items.flatMap((message) => deathOf(message)?.reason ?? []) ?? [];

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
      <div class="tabs">
        {tab("Queued", false)}
        {tab(`Delayed (${count(queue.messages_delayed)})`, true)}
      </div>
      <Button onClick={() => revision.set(revision.get() + 1)}>Refresh</Button>
      {!delayed && <Button onClick={() => move(address)}>Move</Button>}
      {!delayed && reasons.length > 0 && <Button onClick={() => replay(address)}>Replay dead letters</Button>}
    </>
  );
  return (
    <Card title="Messages" actions={actions}>
      <Problem error={error} />
      {data?.items.length === 0 && <Empty>{delayed ? "No message is delayed." : "No message is waiting."}</Empty>}
      {data?.items.map((message) => (
        <Message key={message.id} message={message} address={address} />
      ))}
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
