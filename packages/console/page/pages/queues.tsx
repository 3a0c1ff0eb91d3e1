import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { create, inVhost } from "../api/client.js";
import { duration, rate } from "../format.js";
import { path, queueLink } from "../location.js";
import { useSession } from "../session.js";
import { ask } from "../ui/dialog.js";
import { Field, nameIn, parseTable, VhostField } from "../ui/form.js";
import { Button, PageHeader } from "../ui/layout.js";
import { PagedTable } from "../ui/paged-table.js";
import { SettingsField, unknownArguments } from "../ui/settings-field.js";
import { Amount, type Column, keyInVhost, vhostColumn } from "../ui/table.js";
import { FeatureBadges } from "./queue/features.js";

const DEFAULT_TYPE = "the virtual host's default";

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
  amount("Retrying", "messages_retrying", (queue) => queue.messages_retrying),
  amount("Dead", "messages_dead", (queue) => queue.messages_dead),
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
        <Field label="Type" name="type" options={[DEFAULT_TYPE, "classic", "quorum"]} />
        <SettingsField label="Arguments" name="arguments" of="queue" />
      </>
    ),
    async warn(values) {
      const unknown = unknownArguments(parseTable("Arguments", values("arguments")));
      return unknown.length > 0 && `Warren has no setting ${unknown.join(" or ")}, so that would do nothing.`;
    },
    leadsTo: (values) => queueLink(values("vhost"), nameIn(values)),
    async submit(values) {
      const type = values("type") !== DEFAULT_TYPE && { "x-queue-type": values("type") };
      const queue = { durable: true, arguments: { ...type, ...parseTable("Arguments", values("arguments")) } };
      await create(path`/queues/${values("vhost")}/${nameIn(values)}`, queue);
      return "Queue declared.";
    },
  });
}

export function Queues(): JSX.Element {
  const { vhost, vhosts, watchesOthers } = useSession();
  return (
    <>
      <PageHeader title="Queues" note={watchesOthers && "Those of the virtual hosts where you have permissions"}>
        <Button kind="primary" disabled={vhosts.length === 0} onClick={addQueue}>
          New queue
        </Button>
      </PageHeader>
      <PagedTable
        source={inVhost("queues", vhost)}
        noun="queues"
        columns={queueColumns(vhost)}
        rowKey={keyInVhost}
        empty={vhosts.length > 0 ? "No queues yet. Declare one here, or from any client." : "None that you may list."}
      />
    </>
  );
}
