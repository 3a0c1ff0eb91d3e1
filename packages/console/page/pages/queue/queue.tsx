import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { change } from "../../api/client.js";
import { useLive } from "../../api/use-live.js";
import { bytes, count, duration, plural } from "../../format.js";
import { path } from "../../location.js";
import { Activity, WITH_HISTORY } from "../../ui/activity.js";
import { confirmRemoval } from "../../ui/dialog.js";
import { Badge, Button, Card, Figures, PageHeader } from "../../ui/layout.js";
import { announce, Problem, ReadProblem } from "../../ui/notices.js";
import { Table } from "../../ui/table.js";
import { Bindings } from "../bindings.js";
import { publish } from "../publish.js";
import { Causes, DeadLetterLinks } from "./dead-letters.js";
import { FeatureBadges, Settings } from "./features.js";
import { Messages } from "./messages.js";

export function QueuePage({ vhost, name }: { vhost: string; name: string }): JSX.Element {
  const address = path`/queues/${vhost}/${name}`;
  const { data: queue, error } = useLive<Api.Queue>(`${address}?${WITH_HISTORY}`);
  const note = (
    <>
      <a href="#/queues">Queue in {vhost}</a>
      {queue && <FeatureBadges queue={queue} />}
      {queue && <DeadLetterLinks queue={queue} />}
    </>
  );
  return (
    <>
      <PageHeader title={name} note={note}>
        {queue && <Actions queue={queue} address={address} />}
      </PageHeader>
      {error?.status === 404 ? (
        <Problem error={new Error("This queue does not exist.")} />
      ) : (
        <ReadProblem error={error} />
      )}
      {queue && (
        <>
          <Counts queue={queue} />
          {queue.messages_ready > 0 && queue.dead_letter_sources?.length !== 0 && (
            <Causes queue={queue} address={address} />
          )}
          <Activity flow={queue.message_stats} backlog={queue} />
          <Messages queue={queue} address={address} />
          <Consumers consumers={queue.consumer_details} />
          <div class="columns">
            <Bindings vhost={vhost} queue={name} />
            <Settings queue={queue} />
          </div>
        </>
      )}
    </>
  );
}

function Counts({ queue }: { queue: Api.Queue }): JSX.Element {
  return (
    <Figures
      of={[
        ["Ready", count(queue.messages_ready)],
        ["Unacked", count(queue.messages_unacknowledged)],
        ["Delayed", count(queue.messages_delayed)],
        [
          "Retrying",
          ("retry-max-attempts" in queue.features || queue.messages_retrying > 0) && count(queue.messages_retrying),
        ],
        ["Waiting for key", "ordered-by" in queue.features && count(queue.messages_key_blocked)],
        ["Duplicates dropped", "dedup-window" in queue.features && count(queue.message_stats.deduplicate)],
        ["Oldest", queue.oldest_message_age_ms === null ? "–" : duration(queue.oldest_message_age_ms)],
        ["Size", bytes(queue.message_bytes_ready)],
      ]}
    />
  );
}

/** What a purge or a deletion would destroy, as it stands. */
function Losses({ address, isDeleted }: { address: string; isDeleted?: boolean }): JSX.Element {
  const { data: queue, error } = useLive<Api.Queue>(address);
  if (!queue) return <>{error?.message ?? "Counting…"}</>;
  const losses = Object.entries({
    ready: queue.messages_ready,
    retrying: queue.messages_retrying,
    delayed: queue.messages_delayed,
    unacked: isDeleted ? queue.messages_unacknowledged : 0,
  }).flatMap(([state, amount]) => (amount ? `${count(amount)} ${state}` : []));
  return (
    <>
      {losses.length > 0 ? `These messages are dropped for good: ${losses.join(", ")}.` : "No message is waiting."}{" "}
      {isDeleted ? `This cancels ${plural(queue.consumers, "consumer")}.` : "Those that consumers hold stay."}
    </>
  );
}

function Actions({ queue: { vhost, name, state }, address }: { queue: Api.Queue; address: string }): JSX.Element {
  const paused = state === "paused";
  const togglePause = (): void => {
    change(paused ? "DELETE" : "PUT", `${address}/paused`).then(
      () => announce(paused ? "Deliveries resumed." : "Deliveries paused. The queue still takes messages."),
      (error: Error) => announce(error.message),
    );
  };
  const purge = (): void =>
    confirmRemoval({
      verb: "Purge",
      what: name,
      vhost,
      consequence: <Losses address={address} />,
      path: `${address}/contents`,
      done: (dropped) => `Purged ${plural(dropped, "message")}.`,
    });
  const remove = (): void =>
    confirmRemoval({
      verb: "Delete",
      what: name,
      vhost,
      consequence: <Losses address={address} isDeleted />,
      path: address,
      done: (dropped) => `Queue deleted, with ${plural(dropped, "message")}.`,
      leadsTo: () => "#/queues",
    });
  return (
    <>
      <Button onClick={togglePause}>{paused ? "Resume" : "Pause"}</Button>
      <Button kind="danger" onClick={purge}>
        Purge
      </Button>
      <Button kind="danger" onClick={remove}>
        Delete
      </Button>
      <Button kind="primary" onClick={() => publish({ vhost, exchange: "", routingKey: name })}>
        Publish
      </Button>
    </>
  );
}

function Consumers({ consumers }: { consumers?: Api.Consumer[] }): JSX.Element {
  return (
    <Card title="Consumers">
      <Table
        rows={consumers}
        rowKey={(consumer) => consumer.channel_details.name + consumer.consumer_tag}
        empty="Nothing consumes from this queue."
        columns={[
          { title: "Tag", cell: (consumer) => consumer.consumer_tag },
          {
            title: "Connection",
            cell: ({ channel_details: { connection_name } }) => (
              <a href={path`#/connections?search=${connection_name}`}>{connection_name}</a>
            ),
          },
          {
            title: "State",
            cell: ({ active }) => (active ? <Badge tone="good">active</Badge> : <Badge>standing by</Badge>),
          },
          { title: "Acks", cell: (consumer) => (consumer.ack_required ? "manual" : "automatic") },
          { title: "Prefetch", kind: "number", cell: (consumer) => consumer.prefetch_count || "unlimited" },
        ]}
      />
    </Card>
  );
}
