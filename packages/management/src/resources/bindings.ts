import { createHash } from "node:crypto";
import type { BindingRow, VhostAccess } from "@warrenmq/admin";
import { mapInTurns } from "@warrenmq/base";
import type { Api } from "@warrenmq/console";
import { z } from "zod";
import type { Context } from "../context.js";
import { found } from "../http/errors.js";
import { table } from "../http/input.js";
import type { Routes } from "../http/routes.js";
import type { Caller } from "../security/caller.js";
import { exchangeNamed } from "./exchanges.js";

const BindingBody = z.object({
  routing_key: z
    .string()
    .nullish()
    .transform((key) => key ?? ""),
  arguments: table,
});

type Ends = Pick<BindingRow, "vhost" | "source" | "destination" | "destination_type">;

/** Tells apart the bindings between two ends: the escaped routing key, and a digest of the arguments if there are any. */
function propertiesKey(binding: BindingRow): string {
  const key = new URLSearchParams({ key: binding.routing_key }).toString().slice("key=".length).replaceAll("*", "%2A");
  const entries = Object.entries(binding.arguments).sort(([a], [b]) => (a < b ? -1 : 1));
  if (entries.length === 0) return key || "~";
  return `${key}~${createHash("sha256").update(JSON.stringify(entries)).digest("base64url").slice(0, 12)}`;
}

export function bindings(routes: Routes, { admin }: Context): void {
  const matching = async (wanted: Partial<Ends>): Promise<Api.Binding[]> => {
    const conditions = Object.entries(wanted) as [keyof Ends, string | undefined][];
    return mapInTurns(await admin.topology.bindings(wanted.vhost), (row) =>
      conditions.every(([field, value]) => value === undefined || row[field] === value)
        ? { ...row, properties_key: propertiesKey(row) }
        : undefined,
    );
  };
  const authorize = async (caller: Caller, binding: BindingRow): Promise<void> => {
    const { source, destination, destination_type: destinationType, routing_key: routingKey } = binding;
    (await caller.rightsIn(binding.vhost)).checkBinding({ source, destinationType, destination, routingKey });
  };

  routes.list("/bindings/:vhost?", "management", async ({ caller, params }) => caller.visible(await matching(params)));
  routes.list("/queues/:vhost/:destination/bindings", "management", ({ params }) =>
    matching({ ...params, destination_type: "queue" }),
  );
  routes.list("/exchanges/:vhost/:name/bindings/source", "management", ({ params: { vhost, name } }) =>
    matching({ vhost, source: exchangeNamed(name) }),
  );
  routes.list("/exchanges/:vhost/:name/bindings/destination", "management", ({ params: { vhost, name } }) =>
    matching({ vhost, destination: exchangeNamed(name), destination_type: "exchange" }),
  );

  for (const [letter, destination_type] of [
    ["q", "queue"],
    ["e", "exchange"],
  ] as const) {
    const path = `/bindings/:vhost/e/:source/${letter}/:destination` as const;
    const endsOf = ({ vhost, source, destination }: Omit<Ends, "destination_type">): Ends => ({
      vhost,
      source: exchangeNamed(source),
      destination: destination_type === "exchange" ? exchangeNamed(destination) : destination,
      destination_type,
    });
    // rabbitmqadmin sends the key as it is listed; a person may type the routing key itself.
    const find = async (ends: Ends, key: string): Promise<Api.Binding> => {
      const candidates = await matching(ends);
      const isPlainMatch = (row: Api.Binding): boolean => row.routing_key === key && !row.properties_key.includes("~");
      // A browser would fold a key of dots into the path, so the console escapes them.
      const listed = key.replaceAll("%2E", ".");
      return found(candidates.find((row) => row.properties_key === listed) ?? candidates.find(isPlainMatch));
    };

    routes.list(path, "management", ({ params }) => matching(endsOf(params)));
    const permit = (rights: VhostAccess, { source, destination }: Pick<Ends, "source" | "destination">): void => {
      rights.check("write", destination_type, destination);
      rights.check("read", "exchange", source);
    };
    routes.post(path, { role: "management", permit }, async ({ caller, params, body, reply }) => {
      const binding = { ...endsOf(params), ...(await body(BindingBody)) };
      await authorize(caller, binding);
      await admin.topology.bind(binding);
      reply
        .code(201)
        .header("location", [binding.destination, propertiesKey(binding)].map(encodeURIComponent).join("/"));
      return undefined;
    });
    routes.get(`${path}/:key`, "management", ({ params }) => find(endsOf(params), params.key));
    routes.delete(`${path}/:key`, "management", async ({ caller, params }) => {
      const binding = await find(endsOf(params), params.key);
      await authorize(caller, binding);
      await admin.topology.unbind(binding);
    });
  }
}
