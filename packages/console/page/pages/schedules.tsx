import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { create, inVhost } from "../api/client.js";
import { useLive } from "../api/use-live.js";
import { dateTime, duration, exchangeName, relative } from "../format.js";
import { path, queueLink, routingLink } from "../location.js";
import { useSession } from "../session.js";
import { ask, RemoveButton } from "../ui/dialog.js";
import { Field, VhostField } from "../ui/form.js";
import { Badge, Button, Card, PageHeader } from "../ui/layout.js";
import { Problem } from "../ui/notices.js";
import { PagedTable } from "../ui/paged-table.js";
import { Amount, keyInVhost, Table, vhostColumn } from "../ui/table.js";

function addSchedule(): void {
  const localZone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  ask({
    title: "New schedule",
    verb: "Save",
    body: (
      <>
        <Field label="Name" name="name" required />
        <VhostField />
        <div class="fields">
          <Field label="Cron pattern" name="cron" hint="0 9 * * 1-5" />
          <Field label="Time zone" name="timeZone" initial={localZone} />
          <Field label="Or every (ms)" name="every" type="number" />
        </div>
        <div class="fields">
          <Field label="Exchange" name="exchange" hint="(default)" />
          <Field label="Routing key" name="routingKey" />
        </div>
        <Field label="Body" name="body" type="lines" />
      </>
    ),
    async submit(values) {
      await create(path`/schedules/${values("vhost")}/${values("name")}`, {
        ...(values("cron") && { cron: values("cron"), time_zone: values("timeZone") || undefined }),
        ...(values("every") && { every_ms: Number(values("every")) }),
        exchange: values("exchange"),
        routing_key: values("routingKey"),
        payload: values("body"),
      });
      return "Schedule saved.";
    },
  });
}

function timingCell({ cron, time_zone, every_ms = 0 }: Api.Schedule): JSX.Element {
  if (!cron) return <span>every {duration(every_ms)}</span>;
  return (
    <span>
      <code>{cron}</code> <span class="note">{time_zone}</span>
    </span>
  );
}

export function Schedules(): JSX.Element {
  const { vhost } = useSession();
  return (
    <>
      <PageHeader title="Schedules" note="Recurring publishes: one message per tick, however many servers run">
        <Button kind="primary" onClick={addSchedule}>
          New schedule
        </Button>
      </PageHeader>
      <PagedTable<Api.Schedule>
        source={inVhost("schedules", vhost)}
        noun="schedules"
        rowKey={keyInVhost}
        empty="No schedules yet."
        columns={[
          { title: "Name", sort: "name", cell: (schedule) => schedule.name },
          !vhost && vhostColumn,
          { title: "When", cell: timingCell },
          {
            title: "Exchange",
            cell: (row) => <a href={routingLink(row.vhost, row.exchange)}>{exchangeName(row.exchange)}</a>,
          },
          { title: "Routing key", cell: (schedule) => <code>{schedule.routing_key}</code> },
          {
            title: "Next",
            kind: "number",
            cell: ({ next_at }) => next_at && <span title={dateTime(next_at)}>{relative(next_at)}</span>,
          },
          {
            title: "Actions",
            kind: "actions",
            cell: (schedule) => (
              <RemoveButton
                verb="Delete"
                what={`schedule ${schedule.name}`}
                consequence="It publishes no more."
                path={path`/schedules/${schedule.vhost}/${schedule.name}`}
                done="Schedule deleted."
              />
            ),
          },
        ]}
      />
      <Bridges />
    </>
  );
}

function warrenSideCell({ vhost, queue, exchange = "" }: Api.Bridge): JSX.Element {
  if (queue !== undefined) return <a href={queueLink(vhost, queue)}>{queue}</a>;
  return <a href={routingLink(vhost, exchange)}>exchange {exchangeName(exchange)}</a>;
}

function stateCell({ state, error }: Api.Bridge): JSX.Element {
  return (
    <>
      <Badge tone={state === "running" ? "good" : "bad"}>{state}</Badge>
      <div class="note">{error}</div>
    </>
  );
}

function Bridges(): JSX.Element {
  const { vhost } = useSession();
  const { data, error } = useLive<Api.Bridge[]>(inVhost("bridges", vhost), { everyMs: 10_000 });
  return (
    <Card title="BullMQ bridges">
      <Problem error={error} />
      <Table
        rows={data}
        rowKey={keyInVhost}
        empty="No bridges. Set one up with mqctl set_bridge."
        columns={[
          { title: "Name", cell: (bridge) => bridge.name },
          !vhost && vhostColumn,
          { title: "Warren", cell: warrenSideCell },
          {
            title: "Direction",
            cell: ({ direction }) => (direction === "to-bullmq" ? "→ to BullMQ" : "← from BullMQ"),
          },
          { title: "BullMQ queue", cell: (bridge) => bridge.bullmq_queue },
          { title: "State", cell: stateCell },
          { title: "Moved", kind: "number", cell: (bridge) => <Amount value={bridge.moved} /> },
        ]}
      />
    </Card>
  );
}
