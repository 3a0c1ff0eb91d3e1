import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { change } from "../../api/client.js";
import { useLive } from "../../api/use-live.js";
import { pairs, plural } from "../../format.js";
import { path, routingLink } from "../../location.js";
import { ask, RemoveButton } from "../../ui/dialog.js";
import { Field, parseTable } from "../../ui/form.js";
import { Button, Card } from "../../ui/layout.js";
import { Table } from "../../ui/table.js";

const SHOWN = 100;

export function Bindings({ vhost, queue }: { vhost: string; queue: string }): JSX.Element {
  const listing = path`/queues/${vhost}/${queue}/bindings`;
  const { data } = useLive<Api.Page<Api.Binding>>(`${listing}?page=1&page_size=${SHOWN}`, { everyMs: 10_000 });
  const between = (source: string): string => path`/bindings/${vhost}/e/${source}/q/${queue}`;
  const bind = (): void =>
    ask({
      title: `Bind ${queue}`,
      verb: "Bind",
      body: (
        <>
          <Field label="Exchange" name="source" required />
          <Field label="Routing key" name="routingKey" hint="order.*" />
          <Field label="Arguments" name="arguments" hint='{"x-match": "all", "region": "eu"}' />
        </>
      ),
      async submit(values) {
        const binding = { routing_key: values("routingKey"), arguments: parseTable("Arguments", values("arguments")) };
        await change("POST", between(values("source")), binding);
        return "Binding added.";
      },
    });
  return (
    <Card title="Bindings" actions={<Button onClick={bind}>Bind</Button>}>
      <Table
        rows={data?.items.filter((binding) => binding.source !== "")}
        rowKey={(binding) => `${binding.source}/${binding.properties_key}`}
        empty="Only the default exchange reaches this queue, by its name."
        columns={[
          { title: "Exchange", cell: ({ source }) => <a href={routingLink(vhost, source)}>{source}</a> },
          { title: "Matches", cell: (binding) => <code>{`${binding.routing_key} ${pairs(binding.arguments)}`}</code> },
          {
            title: "Actions",
            kind: "actions",
            cell: ({ source, properties_key }) => (
              <RemoveButton
                verb="Unbind"
                what={`${queue} from ${source}`}
                consequence="Messages that only this binding matches no longer reach the queue."
                path={between(source) + path`/${properties_key}`}
                done="Binding removed."
              />
            ),
          },
        ]}
      />
      {data && data.total_count > SHOWN && <p class="empty">And {plural(data.total_count - SHOWN, "more binding")}.</p>}
    </Card>
  );
}
