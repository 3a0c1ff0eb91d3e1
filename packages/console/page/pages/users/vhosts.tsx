import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { create } from "../../api/client.js";
import { useLive } from "../../api/use-live.js";
import { plural } from "../../format.js";
import { path } from "../../location.js";
import { useSession } from "../../session.js";
import { ask, RemoveButton } from "../../ui/dialog.js";
import { Field, nameIn } from "../../ui/form.js";
import { Button, Card } from "../../ui/layout.js";
import { Table } from "../../ui/table.js";

function addVhost(): void {
  ask({
    title: "New virtual host",
    verb: "Add",
    body: <Field label="Name" name="name" required />,
    async submit(values) {
      await create(path`/vhosts/${nameIn(values)}`);
      return "Virtual host added.";
    },
  });
}

function Contents({ vhost }: { vhost: string }): JSX.Element {
  const { data, error } = useLive<Api.Overview>(path`/overview?vhost=${vhost}`);
  if (!data) return <>Everything in it is gone for good. {error?.message}</>;
  const { object_totals: objects, queue_totals: totals } = data;
  return (
    <>
      Its {plural(objects.queues, "queue")} with{" "}
      {plural(totals.messages + totals.messages_delayed + totals.messages_retrying, "message")}, and its exchanges,
      policies, schedules and permissions, are gone for good. This closes {plural(objects.connections, "connection")}.
    </>
  );
}

function actionsCell(vhost: string): JSX.Element {
  return (
    <RemoveButton
      verb="Delete"
      what={`virtual host ${vhost}`}
      consequence={<Contents vhost={vhost} />}
      path={path`/vhosts/${vhost}`}
      done="Virtual host deleted."
    />
  );
}

export function Vhosts(): JSX.Element {
  return (
    <Card title="Virtual hosts" actions={<Button onClick={addVhost}>New virtual host</Button>}>
      <Table
        rows={useSession().vhosts}
        rowKey={(vhost) => vhost}
        empty="No virtual hosts."
        columns={[
          { title: "Name", cell: (vhost) => vhost },
          { title: "Actions", kind: "actions", cell: actionsCell },
        ]}
      />
    </Card>
  );
}
