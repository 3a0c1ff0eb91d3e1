import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { change, request } from "../api/client.js";
import { useLive } from "../api/use-live.js";
import { pairs, plural } from "../format.js";
import { path, queueLink, routingLink } from "../location.js";
import { ask, RemoveButton } from "../ui/dialog.js";
import { Field, nameIn, parseTable } from "../ui/form.js";
import { Button, Card } from "../ui/layout.js";
import { Empty } from "../ui/notices.js";
import { Table } from "../ui/table.js";

const SHOWN = 100;

/** One end of a binding: the queue that it leads to, or the exchange that it starts from. */
interface End {
  vhost: string;
  queue?: string;
  exchange?: string;
}

const between = (vhost: string, source: string, type: string, destination: string): string =>
  path`/bindings/${vhost}/e/${source}/${type.charAt(0)}/${destination}`;

const matchOf = (binding: Pick<Api.Binding, "routing_key" | "arguments">): string =>
  `${binding.routing_key} ${pairs(binding.arguments)}`.trim();

export function bind({ vhost, queue, exchange }: End): void {
  ask({
    title: queue ? `Bind ${queue}` : `Bind to ${exchange}`,
    vhost,
    verb: "Bind",
    body: (
      <>
        {queue ? (
          <Field label="Exchange" name="name" required />
        ) : (
          <div class="fields">
            <Field label="Kind" name="type" options={["queue", "exchange"]} />
            <Field label="Name" name="name" required />
          </div>
        )}
        <Field label="Routing key" name="routingKey" example="order.*" />
        <Field label="Arguments" name="arguments" example='{"x-match": "all", "region": "eu"}' />
      </>
    ),
    async submit(values) {
      const address = between(vhost, exchange ?? nameIn(values), values("type") || "queue", queue ?? nameIn(values));
      const binding = { routing_key: values("routingKey"), arguments: parseTable("Arguments", values("arguments")) };
      const countAll = async (): Promise<number> => (await request<unknown[]>("GET", address)).length;
      const before = await countAll();
      await change("POST", address, binding);
      return (await countAll()) === before ? "That binding was there already." : "Binding added.";
    },
  });
}

function actionsCell(binding: Api.Binding): JSX.Element {
  const { vhost, source, destination, destination_type, properties_key } = binding;
  // A browser would fold a key of dots into the path.
  const key = properties_key.replace(/^\.\.?$/, (dots) => "%2E".repeat(dots.length));
  return (
    <RemoveButton
      verb="Unbind"
      what={`${destination} from ${source}`}
      vhost={vhost}
      consequence={
        <>
          Messages that only <code>{matchOf(binding) || "the empty key"}</code> matches no longer reach the{" "}
          {destination_type}.
        </>
      }
      path={between(vhost, source, destination_type, destination) + path`/${key}`}
      done="Binding removed."
    />
  );
}

function destinationCell({ vhost, destination, destination_type }: Api.Binding): JSX.Element {
  if (destination_type === "queue") return <a href={queueLink(vhost, destination)}>{destination}</a>;
  return <a href={routingLink(vhost, destination)}>exchange {destination}</a>;
}

export function Bindings(end: End): JSX.Element {
  const { vhost, queue, exchange = "" } = end;
  const listing = queue
    ? path`/queues/${vhost}/${queue}/bindings`
    : path`/exchanges/${vhost}/${exchange}/bindings/source`;
  const { data, error } = useLive<Api.Page<Api.Binding>>(`${listing}?page=1&page_size=${SHOWN}`, { everyMs: 10_000 });
  return (
    <Card title="Bindings" actions={<Button onClick={() => bind(end)}>Bind</Button>}>
      <Table
        rows={data?.items.filter((binding) => binding.source !== "")}
        error={error}
        rowKey={(row) => JSON.stringify([row.source, row.destination_type, row.destination, row.properties_key])}
        empty={queue ? "Only the default exchange reaches this queue, by its name." : "Nothing is bound to it."}
        columns={[
          queue
            ? { title: "Exchange", cell: ({ source }) => <a href={routingLink(vhost, source)}>{source}</a> }
            : { title: "To", cell: destinationCell },
          { title: "Matches", cell: (binding) => <code>{matchOf(binding)}</code> },
          { title: "Actions", kind: "actions", cell: actionsCell },
        ]}
      />
      {data && data.total_count > SHOWN && <Empty>And {plural(data.total_count - SHOWN, "more binding")}.</Empty>}
    </Card>
  );
}
