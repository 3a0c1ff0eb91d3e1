import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { useLive } from "../../api/use-live.js";
import { plural, someOf } from "../../format.js";
import { exchangeInPath, path, place, setQuery } from "../../location.js";
import { useSession } from "../../session.js";
import { tryTable } from "../../ui/form.js";
import { Button, PageHeader } from "../../ui/layout.js";
import { Empty, Problem, ReadProblem } from "../../ui/notices.js";
import { useSettled } from "../../ui/paged-table.js";
import { Bindings } from "../bindings.js";
import { publish } from "../publish.js";
import { Picture } from "./picture.js";

const INTERNAL = "This exchange is internal: it refuses publishers, and takes messages only from other exchanges.";

const unlit = (route: Api.Route): Api.Route => ({
  ...route,
  links: route.links.map((link) => ({ ...link, followed: false })),
});

export function Routing(): JSX.Element {
  const session = useSession();
  const vhost = place.use().query.get("vhost") ?? (session.vhost || session.vhosts[0]);
  if (vhost === undefined) return <Empty>You have access to no virtual host.</Empty>;
  return <RoutingIn key={vhost} vhost={vhost} />;
}

function RoutingIn({ vhost }: { vhost: string }): JSX.Element {
  const { query } = place.use();
  const listed = useLive<Api.Exchange[]>(path`/exchanges/${vhost}?columns=name,internal,arguments`, {
    everyMs: 10_000,
  });
  const names = listed.data?.map(({ name }) => exchangeInPath(name)) ?? [];
  const chosen = query.get("exchange") ?? names.find((name) => !name.startsWith("amq.")) ?? names[0];
  const exchange = chosen === "amq.default" ? "" : (chosen ?? "");
  const routingKey = query.get("key") ?? "";
  const typedHeaders = query.get("headers") ?? "";
  const { table: headers, mistake } = tryTable("Headers", useSettled(typedHeaders));
  // A consistent-hash exchange may go by a property in place of the key.
  const hashed = [...new Set(listed.data?.flatMap((each) => (each.arguments["hash-property"] as string) ?? []))];
  const properties = Object.fromEntries(
    hashed.flatMap((name) => {
      const typed = query.get(name);
      return typed ? [[name, name === "timestamp" ? Number(typed) : typed]] : [];
    }),
  );
  const answer = useLive<Api.Route>(chosen && headers && path`/exchanges/${vhost}/${chosen}/route`, {
    everyMs: 10_000,
    body: { routing_key: useSettled(routingKey), properties: { ...properties, headers } },
  });
  const isInternal = listed.data?.some(({ name, internal }) => name === exchange && internal);
  const isDark = isInternal || answer.isOutdated;
  const route = answer.data && isDark ? unlit(answer.data) : answer.data;

  return (
    <>
      <PageHeader title="Routing" note={`See where a message would go in ${vhost}, without sending it`}>
        <Button
          kind="primary"
          disabled={isInternal}
          onClick={() => publish({ vhost, exchange, routingKey, headers: typedHeaders, properties })}
        >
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
          <QueryField label="Routing key" name="key" value={routingKey} example="order.placed" />
          <QueryField label="Headers" name="headers" value={typedHeaders} example='{"region": "eu"}' />
          {hashed.map((name) => (
            <QueryField key={name} label={name} name={name} value={query.get(name) ?? ""} />
          ))}
        </div>
        <Problem error={mistake} />
        <ReadProblem error={answer.error ?? listed.error} />
        {route && !mistake && (
          <>
            <output class="verdict">{isInternal ? INTERNAL : answer.isOutdated ? "…" : verdict(route.queues)}</output>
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
      {exchange && <Bindings key={exchange} vhost={vhost} exchange={exchange} />}
    </>
  );
}

function verdict(queues: string[]): string {
  if (queues.length === 0) return "No queue would get this message.";
  return `Goes to ${plural(queues.length, "queue")}: ${someOf(queues)}`;
}

function QueryField({
  label,
  name,
  value,
  example,
}: Record<"label" | "name" | "value", string> & { example?: string }): JSX.Element {
  return (
    <div class="field">
      <label for={name}>{label}</label>
      <input
        id={name}
        type="search"
        autocomplete="off"
        spellcheck={false}
        placeholder={example && `e.g. ${example}`}
        value={value}
        onInput={(event) => setQuery({ [name]: event.currentTarget.value })}
      />
    </div>
  );
}
