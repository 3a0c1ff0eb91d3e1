import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { inVhost } from "../api/client.js";
import { useLive } from "../api/use-live.js";
import { bytes, count } from "../format.js";
import { useSession } from "../session.js";
import { Activity, WITH_HISTORY } from "../ui/activity.js";
import { Badge, Card, Figures, PageHeader } from "../ui/layout.js";
import { Problem } from "../ui/notices.js";
import { keyInVhost, Table } from "../ui/table.js";
import { queueColumns } from "./queues.js";

export function Overview(): JSX.Element {
  const { vhost, may } = useSession();
  const scope = vhost && `&vhost=${encodeURIComponent(vhost)}`;
  const { data, error } = useLive<Api.Overview>(`/overview?${WITH_HISTORY}${scope}`);
  const health = useLive<Api.Health>("/health/checks/progress", { everyMs: 10_000 });
  return (
    <>
      <PageHeader title="Overview" note={data && `Warren ${data.product_version}`}>
        {health.error ? <Badge tone="bad">Needs attention</Badge> : health.data && <Badge tone="good">Healthy</Badge>}
      </PageHeader>
      <Problem error={error ?? health.error} />
      {data && (
        <>
          <Figures
            of={[
              ["Ready", count(data.queue_totals.messages_ready)],
              ["Unacked", count(data.queue_totals.messages_unacknowledged)],
              ["Delayed", count(data.queue_totals.messages_delayed)],
              ["Queues", count(data.object_totals.queues)],
              ["Consumers", count(data.object_totals.consumers)],
              ["Connections", count(data.object_totals.connections)],
            ]}
          />
          <Activity flow={data.message_stats} backlog={data.queue_totals} />
          <LongestQueues />
          {may("monitoring") && <RedisNodes />}
        </>
      )}
    </>
  );
}

function LongestQueues(): JSX.Element {
  const { vhost } = useSession();
  const longest = `${inVhost("queues", vhost)}?page=1&page_size=6&sort=messages&sort_reverse=true`;
  const { data } = useLive<Api.Page<Api.Queue>>(longest);
  return (
    <Card title="Longest queues">
      <Table columns={queueColumns(vhost)} rows={data?.items} rowKey={keyInVhost} empty="No queues yet." />
    </Card>
  );
}

function RedisNodes(): JSX.Element {
  const { data } = useLive<Api.Node[]>("/nodes", { everyMs: 10_000 });
  return (
    <Card title="Redis">
      <Table
        rows={data}
        rowKey={(node) => node.name}
        empty="No Redis node answers."
        columns={[
          { title: "Node", cell: (node) => node.name },
          { title: "Replicas in sync", cell: (node) => node.replicas },
          { title: "Version", cell: (node) => node.redis_version },
          { title: "State", cell: nodeState },
          {
            title: "Memory",
            kind: "number",
            cell: (node) => `${bytes(node.mem_used)}${node.mem_limit ? ` of ${bytes(node.mem_limit)}` : ""}`,
          },
        ]}
      />
    </Card>
  );
}

function nodeState(node: Api.Node): JSX.Element {
  if (!node.running) return <Badge tone="bad">unreachable</Badge>;
  return node.mem_alarm || node.disk_free_alarm ? (
    <Badge tone="bad">full: publishers are blocked</Badge>
  ) : (
    <Badge tone="good">running</Badge>
  );
}
