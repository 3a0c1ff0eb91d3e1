import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { create, inVhost, replace } from "../api/client.js";
import { useLive } from "../api/use-live.js";
import { dateTime, exactDuration, exchangeName, relative } from "../format.js";
import { path, queueLink, routingLink } from "../location.js";
import { useSession } from "../session.js";
import { ask, RemoveButton } from "../ui/dialog.js";
import { Field, nameIn, parseTable, VhostField } from "../ui/form.js";
import { Badge, Button, Card, PageHeader } from "../ui/layout.js";
import { PagedTable } from "../ui/paged-table.js";
import { Amount, keyInVhost, Table, vhostColumn } from "../ui/table.js";

const TROUBLES = { stuck: "stuck: no server runs it", unroutable: "reaches no queue" };

function editSchedule(schedule?: Api.Schedule): void {
  const zone = schedule?.time_zone ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  const headers = schedule?.properties.headers;
  ask({
    title: schedule ? `Schedule ${schedule.name}` : "New schedule",
    vhost: schedule?.vhost,
    verb: "Save",
    body: (
      <>
        {!schedule && <Field label="Name" name="name" required />}
        {!schedule && <VhostField />}
        <div class="fields">
          <Field label="Cron pattern" name="cron" initial={schedule?.cron} example="0 9 * * 1-5" />
          <Field label="Time zone" name="timeZone" initial={zone} />
          <Field label="Or every (ms)" name="every" type="number" min={100} initial={schedule?.every_ms?.toString()} />
        </div>
        <div class="fields">
          <Field label="Exchange" name="exchange" initial={schedule?.exchange} hint="(default)" />
          <Field label="Routing key" name="routingKey" initial={schedule?.routing_key} />
        </div>
        <Field label="Body" name="body" type="lines" initial={schedule?.payload} />
        <Field
          label="Headers"
          name="headers"
          initial={headers && JSON.stringify(headers)}
          example='{"kind": "sales"}'
        />
      </>
    ),
    async submit(values) {
      const address = path`/schedules/${schedule?.vhost ?? values("vhost")}/${schedule?.name ?? nameIn(values)}`;
      // A text area rewrites line ends.
      const isSameBody = values("body") === schedule?.payload.replace(/\r\n?/g, "\n");
      await (schedule ? replace : create)(address, {
        ...(values("cron") && { cron: values("cron"), time_zone: values("timeZone").trim() || undefined }),
        ...(values("every") && { every_ms: Number(values("every")) }),
        exchange: values("exchange"),
        routing_key: values("routingKey"),
        payload: isSameBody ? schedule?.payload : values("body"),
        properties: { ...schedule?.properties, headers: parseTable("Headers", values("headers")) },
      });
      return "Schedule saved.";
    },
  });
}

function nextCell({ state, next_at }: Api.Schedule): JSX.Element | undefined {
  if (state !== "running") return <Badge tone="bad">{TROUBLES[state]}</Badge>;
  return next_at ? <span title={dateTime(next_at)}>{relative(next_at)}</span> : undefined;
}

function actionsCell(schedule: Api.Schedule): JSX.Element {
  return (
    <>
      <Button kind="quiet" onClick={() => editSchedule(schedule)}>
        Edit
      </Button>
      <RemoveButton
        verb="Delete"
        what={`schedule ${schedule.name}`}
        vhost={schedule.vhost}
        consequence="It publishes no more."
        path={path`/schedules/${schedule.vhost}/${schedule.name}`}
        done="Schedule deleted."
      />
    </>
  );
}

function timingCell({ cron, time_zone, every_ms = 0 }: Api.Schedule): JSX.Element {
  if (!cron) return <span>every {exactDuration(every_ms)}</span>;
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
        <Button kind="primary" onClick={() => editSchedule()}>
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
          { title: "Next", kind: "number", cell: nextCell },
          { title: "Actions", kind: "actions", cell: actionsCell },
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
      <Table
        rows={data}
        error={error}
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
