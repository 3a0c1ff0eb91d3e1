import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { dateTime, relative, text } from "../format.js";
import { path } from "../location.js";
import { useSession } from "../session.js";
import { RemoveButton } from "../ui/dialog.js";
import { Badge, PageHeader } from "../ui/layout.js";
import { PagedTable } from "../ui/paged-table.js";
import { Amount, vhostColumn } from "../ui/table.js";

const clientOf = ({ client_properties: { connection_name, product } }: Api.Connection): string =>
  text(connection_name ?? product ?? "unnamed");

function clientCell(connection: Api.Connection): JSX.Element {
  return (
    <>
      {clientOf(connection)}
      <div class="note">{connection.name}</div>
    </>
  );
}

export function Connections(): JSX.Element {
  const { vhost, user, may } = useSession();
  return (
    <>
      <PageHeader
        title="Connections"
        note={`AMQP clients of every server, and SDK processes, in ${vhost || "all virtual hosts"}`}
      />
      <PagedTable<Api.Connection>
        source={vhost ? path`/vhosts/${vhost}/connections` : "/connections"}
        noun="connections"
        rowKey={(connection) => connection.name}
        empty={
          may("monitoring") ? "Nothing is connected." : "You have none. Seeing other users' needs the monitoring tag."
        }
        columns={[
          { title: "Client", sort: "user_provided_name", cell: clientCell },
          !vhost && vhostColumn,
          { title: "User", sort: "user", cell: (connection) => connection.user },
          { title: "Protocol", sort: "protocol", cell: ({ protocol, ssl }) => `${protocol}${ssl ? ", TLS" : ""}` },
          { title: "State", cell: ({ state }) => <Badge tone={state === "running" ? "good" : "warn"}>{state}</Badge> },
          { title: "Channels", sort: "channels", kind: "number", cell: ({ channels }) => <Amount value={channels} /> },
          {
            title: "Connected",
            sort: "connected_at",
            kind: "number",
            cell: ({ connected_at }) => <span title={dateTime(connected_at)}>{relative(connected_at)}</span>,
          },
          {
            title: "Actions",
            kind: "actions",
            cell: (connection) =>
              (may("administrator") || connection.user === user) && (
                <RemoveButton
                  verb="Close"
                  what={`the connection of ${clientOf(connection)}`}
                  vhost={connection.vhost}
                  consequence={`${connection.name}, user ${connection.user}. Its unacked messages go back to their queues. The client may connect again.`}
                  path={path`/connections/${connection.name}`}
                  done="Connection closed."
                />
              ),
          },
        ]}
      />
    </>
  );
}
