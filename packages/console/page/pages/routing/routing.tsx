import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { useLive } from "../../api/use-live.js";
import { count, plural } from "../../format.js";
import { exchangeInPath, path, place, setQuery } from "../../location.js";
import { useSession } from "../../session.js";
import { parseTable } from "../../ui/form.js";
import { Button, PageHeader } from "../../ui/layout.js";
import { Empty, Problem } from "../../ui/notices.js";
import { useSettled } from "../../ui/paged-table.js";
import { publish } from "../publish.js";
import { Picture } from "./picture.js";

const NAMED_QUEUES = 8;

export function Routing(): JSX.Element {
  const session = useSession();
  const vhost = place.use().query.get("vhost") ?? (session.vhost || session.vhosts[0]);
  if (vhost === undefined) return <Empty>You have access to no virtual host.</Empty>;
  return <RoutingIn key={vhost} vhost={vhost} />;
}

function readHeaders(typed: string): { headers?: Api.Table; mistake?: Error } {
  try {
    return { headers: parseTable("Headers", typed) };
  } catch (error) {
    return { mistake: error as Error };
  }
}

function RoutingIn({ vhost }: { vhost: string }): JSX.Element {
  const { query } = place.use();
  const listed = useLive<Api.Exchange[]>(path`/exchanges/${vhost}?columns=name`, { everyMs: false });
  const names = listed.data?.map(({ name }) => exchangeInPath(name)) ?? [];
  const chosen = query.get("exchange") ?? names.find((name) => !name.startsWith("amq.")) ?? names[0];
  const exchange = chosen === "amq.default" ? "" : (chosen ?? "");
  const routingKey = query.get("key") ?? "";
  const typedHeaders = query.get("headers") ?? "";
  const { headers, mistake } = readHeaders(useSettled(typedHeaders));
  const { data: route, error } = useLive<Api.Route>(chosen && headers && path`/exchanges/${vhost}/${chosen}/route`, {
    everyMs: 10_000,
    body: { routing_key: useSettled(routingKey), headers },
  });

  return (
    <>
      <PageHeader title="Routing" note={`See where a message would go in ${vhost}, without sending it`}>
        <Button kind="primary" onClick={() => publish({ vhost, exchange, routingKey, headers: typedHeaders })}>
          Publish
        </Button>
      </PageHeader>
      <section class="card">
        <div class="fields">
          <div class="field">
            <label for="exchange">Exchange</label>
            <select
              id="exchange"
              value={chosen}
              onChange={(event) => setQuery({ exchange: event.currentTarget.value })}
            >
              {names.map((name) => (
                <option key={name} value={name}>
                  {name}
                </option>
              ))}
            </select>
          </div>
          <QueryField label="Routing key" name="key" value={routingKey} hint="order.placed" />
          <QueryField label="Headers" name="headers" value={typedHeaders} hint='{"region": "eu"}' />
        </div>
        <Problem error={mistake ?? error ?? listed.error} />
        {route && !mistake && (
          <>
            <output class="verdict">{verdict(route.queues)}</output>
            <Picture
              vhost={vhost}
              start={exchange}
              route={route}
              linkSuffix={path`&key=${routingKey}&headers=${typedHeaders}`}
            />
            {route.links_omitted > 0 && <Empty>{plural(route.links_omitted, "more binding")} not drawn.</Empty>}
          </>
        )}
      </section>
    </>
  );
}

function verdict(queues: string[]): string {
  if (queues.length === 0) return "No queue would get this message.";
  const rest = queues.length > NAMED_QUEUES ? ` and ${count(queues.length - NAMED_QUEUES)} more` : "";
  return `Goes to ${plural(queues.length, "queue")}: ${queues.slice(0, NAMED_QUEUES).join(", ")}${rest}`;
}

function QueryField({ label, name, value, hint }: Record<"label" | "name" | "value" | "hint", string>): JSX.Element {
  return (
    <div class="field">
      <label for={name}>{label}</label>
      <input
        id={name}
        type="search"
        autocomplete="off"
        spellcheck={false}
        placeholder={hint}
        value={value}
        onInput={(event) => setQuery({ [name]: event.currentTarget.value })}
      />
    </div>
  );
}
