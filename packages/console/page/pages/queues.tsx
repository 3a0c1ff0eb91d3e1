import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { change, inVhost } from "../api/client.js";
import { duration, rate } from "../format.js";
import { path, queueLink } from "../location.js";
import { useSession } from "../session.js";
import { ask } from "../ui/dialog.js";
import { Field, parseTable, VhostField } from "../ui/form.js";
import { Button, PageHeader } from "../ui/layout.js";
import { PagedTable } from "../ui/paged-table.js";
import { Amount, type Column, keyInVhost, vhostColumn } from "../ui/table.js";
import { FeatureBadges } from "./queue/features.js";

function amount(
  title: string,
  sort: string,
  read: (queue: Api.Queue) => number,
  format?: (value: number) => string,
): Column<Api.Queue> {
  return { title, sort, kind: "number", cell: (queue) => <Amount value={read(queue)} format={format} /> };
}

export const queueColumns = (vhost: string): (Column<Api.Queue> | false)[] => [
  {
    title: "Name",
    sort: "name",
    cell: (queue) => (
      <>
        <a href={queueLink(queue.vhost, queue.name)}>{queue.name}</a>
        <FeatureBadges queue={queue} />
      </>
    ),
  },
  !vhost && vhostColumn,
  amount("Ready", "messages_ready", (queue) => queue.messages_ready),
  amount("Unacked", "messages_unacknowledged", (queue) => queue.messages_unacknowledged),
  amount("Delayed", "messages_delayed", (queue) => queue.messages_delayed),
  amount("Consumers", "consumers", (queue) => queue.consumers),
  amount("In", "message_stats.publish_details.rate", (queue) => queue.message_stats.publish_details.rate, rate),
  amount("Acked", "message_stats.ack_details.rate", (queue) => queue.message_stats.ack_details.rate, rate),
  amount(
    "Oldest",
    "oldest_message_age_ms",
    (queue) => queue.oldest_message_age_ms ?? 0,
    (ms) => (ms ? duration(ms) : "–"),
  ),
];

function addQueue(): void {
  ask({
    title: "New queue",
    verb: "Declare",
    body: (
      <>
        <Field label="Name" name="name" required />
        <VhostField />
        <Field label="Arguments" name="arguments" type="lines" hint='{"x-dead-letter-exchange": "dead"}' />
      </>
    ),
    async submit(values) {
      const queue = { durable: true, arguments: parseTable("Arguments", values("arguments")) };
      await change("PUT", path`/queues/${values("vhost")}/${values("name")}`, queue);
      location.hash = queueLink(values("vhost"), values("name"));
      return "Queue declared.";
    },
  });
}

export function Queues(): JSX.Element {
  const { vhost } = useSession();
  return (
    <>
      <PageHeader title="Queues">
        <Button kind="primary" onClick={addQueue}>
          New queue
        </Button>
      </PageHeader>
      <PagedTable
        source={inVhost("queues", vhost)}
        noun="queues"
        columns={queueColumns(vhost)}
        rowKey={keyInVhost}
        empty="No queues yet. Declare one here, or from any client."
      />
    </>
  );
}
