import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { create, inVhost } from "../api/client.js";
import { exchangeName, pairs } from "../format.js";
import { path, routingLink } from "../location.js";
import { useSession } from "../session.js";
import { ask, RemoveButton } from "../ui/dialog.js";
import { Field, nameIn, parseTable, useValues, VhostField } from "../ui/form.js";
import { Badge, Button, PageHeader } from "../ui/layout.js";
import { LiveCount } from "../ui/live-count.js";
import { PagedTable } from "../ui/paged-table.js";
import { keyInVhost, vhostColumn } from "../ui/table.js";
import { bind } from "./bindings.js";
import { publish } from "./publish.js";

const ROUTING_TYPES = ["topic", "direct", "fanout", "headers", "x-consistent-hash"];
const DELAYING = "x-delayed-message";

function RoutingTypeField(): JSX.Element | null {
  return useValues()("type") === DELAYING ? <Field label="Routes as" name="routesAs" options={ROUTING_TYPES} /> : null;
}

function addExchange(): void {
  ask({
    title: "New exchange",
    verb: "Declare",
    body: (
      <>
        <Field label="Name" name="name" required />
        <VhostField />
        <Field label="Type" name="type" options={[...ROUTING_TYPES, DELAYING]} />
        <RoutingTypeField />
        <Field label="Alternate exchange" name="alternate" hint="None: what no binding matches is dropped" />
        <Field label="Arguments" name="arguments" type="lines" example='{"hash-header": "customer"}' />
      </>
    ),
    async submit(values) {
      const chosen = {
        "alternate-exchange": values("alternate").trim() || undefined,
        "x-delayed-type": values("routesAs") || undefined,
      };
      const exchange = {
        type: values("type"),
        durable: true,
        arguments: { ...chosen, ...parseTable("Arguments", values("arguments")) },
      };
      await create(path`/exchanges/${values("vhost")}/${nameIn(values)}`, exchange);
      return "Exchange declared.";
    },
  });
}

function nameCell({ vhost, name, internal, auto_delete }: Api.Exchange): JSX.Element {
  return (
    <>
      <a href={routingLink(vhost, name)}>{exchangeName(name)}</a>
      {internal && <Badge>internal</Badge>}
      {auto_delete && <Badge>auto-delete</Badge>}
    </>
  );
}

function actionsCell({ vhost, name, internal }: Api.Exchange): JSX.Element {
  return (
    <>
      {name !== "" && !name.startsWith("amq.") && (
        <RemoveButton
          verb="Delete"
          what={`exchange ${name}`}
          vhost={vhost}
          consequence={
            <>
              This removes <LiveCount of={path`/exchanges/${vhost}/${name}/bindings/source`} noun="binding" /> from it,
              and publishing to it will fail.
            </>
          }
          path={path`/exchanges/${vhost}/${name}`}
          done="Exchange deleted."
        />
      )}
      <Button kind="quiet" disabled={name === ""} onClick={() => bind({ vhost, exchange: name })}>
        Bind
      </Button>
      <Button kind="quiet" disabled={internal} onClick={() => publish({ vhost, exchange: name })}>
        Publish
      </Button>
    </>
  );
}

export function Exchanges(): JSX.Element {
  const { vhost } = useSession();
  return (
    <>
      <PageHeader title="Exchanges">
        <Button kind="primary" onClick={addExchange}>
          New exchange
        </Button>
      </PageHeader>
      <PagedTable<Api.Exchange>
        source={inVhost("exchanges", vhost)}
        noun="exchanges"
        rowKey={keyInVhost}
        empty="No exchanges."
        columns={[
          { title: "Name", sort: "name", cell: nameCell },
          !vhost && vhostColumn,
          { title: "Type", sort: "type", cell: (exchange) => exchange.type },
          { title: "Arguments", cell: (exchange) => <code>{pairs(exchange.arguments)}</code> },
          { title: "Actions", kind: "actions", cell: actionsCell },
        ]}
      />
    </>
  );
}
