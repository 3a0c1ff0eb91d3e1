import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { inVhost } from "../api/client.js";
import { staleReads, useLive } from "../api/use-live.js";
import { bytes, count, plural } from "../format.js";
import { queueLink } from "../location.js";
import { useSession } from "../session.js";
import { Activity, WITH_HISTORY } from "../ui/activity.js";
import { Badge, Card, Figures, PageHeader } from "../ui/layout.js";
import { Empty, ReadProblem } from "../ui/notices.js";
import { Amount, keyInVhost, Table, vhostColumn } from "../ui/table.js";
import { queueColumns } from "./queues.js";

export function Overview(): JSX.Element {
  const { vhost, may } = useSession();
  const scope = vhost && `&vhost=${encodeURIComponent(vhost)}`;
  const { data, error } = useLive<Api.Overview>(`/overview?${WITH_HISTORY}${scope}`);
  const health = useLive<Api.Health>("/health/checks/progress", { everyMs: 5000 });
  const isStale = staleReads.use().length > 0;
  return (
    <>
      <PageHeader title="Overview" note={data && `Warren ${data.product_version}`}>
        {health.error || isStale ? (
          <Badge tone="bad">Needs attention</Badge>
        ) : (
          health.data && <Badge tone="good">Healthy</Badge>
        )}
      </PageHeader>
      <ReadProblem error={error ?? health.error} />
      {data && (
        <>
          <Figures
            of={[
              ["Ready", count(data.queue_totals.messages_ready)],
              ["Unacked", count(data.queue_totals.messages_unacknowledged)],
              ["Delayed", count(data.queue_totals.messages_delayed)],
              ["Retrying", count(data.queue_totals.messages_retrying)],
              ["Dead", count(data.queue_totals.messages_dead)],
              ["Queues", count(data.object_totals.queues)],
              ["Consumers", count(data.object_totals.consumers)],
              ["Connections", count(data.object_totals.connections)],
            ]}
          />
          {data.failing_queues.length > 0 && <FailingQueues rows={data.failing_queues} />}
          <Activity flow={data.message_stats} backlog={data.queue_totals} />
          <LongestQueues total={data.object_totals.queues} />
        </>
      )}
      {may("monitoring") && <RedisNodes isStale={isStale} />}
    </>
  );
}

function FailingQueues({ rows }: { rows: Api.Overview["failing_queues"] }): JSX.Element {
  const { vhost } = useSession();
  return (
    <Card title="Failing most">
      <Table
        rows={rows}
        rowKey={keyInVhost}
        empty="Nothing is failing."
        columns={[
          { title: "Queue", cell: (queue) => <a href={queueLink(queue.vhost, queue.name)}>{queue.name}</a> },
          !vhost && vhostColumn,
          { title: "Retrying", kind: "number", cell: (queue) => <Amount value={queue.messages_retrying} /> },
          { title: "Dead", kind: "number", cell: (queue) => <Amount value={queue.messages_dead} /> },
        ]}
      />
    </Card>
  );
}

function LongestQueues({ total }: { total: number }): JSX.Element {
  const { vhost, watchesOthers } = useSession();
  const longest = `${inVhost("queues", vhost)}?page=1&page_size=6&sort=messages&sort_reverse=true`;
  const { data, error } = useLive<Api.Page<Api.Queue>>(longest);
  const unlisted = watchesOthers && data ? total - data.total_count : 0;
  return (
    <Card title="Longest queues">
      {(unlisted <= 0 || data?.total_count !== 0) && (
        <Table
          columns={queueColumns(vhost)}
          rows={data?.items}
          error={error}
          rowKey={keyInVhost}
          empty="No queues yet."
        />
      )}
      {unlisted > 0 && <Empty>Not listed: {plural(unlisted, "queue")} where you have no permissions.</Empty>}
    </Card>
  );
}

function RedisNodes({ isStale }: { isStale: boolean }): JSX.Element {
  const { data, error } = useLive<Api.Node[]>("/nodes", { everyMs: 5000 });
  return (
    <Card title="Redis">
      <Table
        rows={data}
        error={error}
        rowKey={(node) => node.name}
        empty="No Redis node answers."
        columns={[
          { title: "Node", cell: (node) => node.name },
          { title: "State", cell: (node) => (isStale && node.running ? <Badge>unknown</Badge> : nodeState(node)) },
          { title: "Memory", kind: "number", cell: (node) => node.running && memoryCell(node) },
          { title: "Disk", kind: "number", cell: diskCell },
          { title: "Replicas in sync", kind: "number", cell: (node) => node.replicas },
          { title: "Version", kind: "number", cell: (node) => node.redis_version },
        ]}
      />
    </Card>
  );
}

function memoryCell({ mem_used, mem_limit }: Api.Node): JSX.Element {
  if (!mem_limit) return <>{bytes(mem_used)}</>;
  return (
    <>
      <meter aria-label="Memory in use" value={mem_used / mem_limit} low={0.7} high={0.9} optimum={0} />{" "}
      {bytes(mem_used)}
      <div class="note">publishers wait at {bytes(mem_limit)}</div>
    </>
  );
}

function diskCell({ disk_free, disk_free_limit = 0 }: Api.Node): JSX.Element {
  if (disk_free === undefined) return <span class="note">not seen from this server</span>;
  return (
    <>
      {bytes(disk_free)} free
      <div class="note">publishers wait below {bytes(disk_free_limit)}</div>
    </>
  );
}

function nodeState(node: Api.Node): JSX.Element {
  if (!node.running) return <Badge tone="bad">unreachable</Badge>;
  if (!node.mem_alarm && !node.disk_free_alarm) return <Badge tone="good">running</Badge>;
  return <Badge tone="bad">{node.mem_alarm ? "memory" : "disk"} full: publishers are blocked</Badge>;
}
