import type * as Api from "../../src/contract.js";
import { type ApiError, change, find, request } from "../api/client.js";
import { plural, someOf } from "../format.js";
import { exchangeInPath, path } from "../location.js";
import { ask } from "../ui/dialog.js";
import { Field, parseTable } from "../ui/form.js";

/** The counters of this many queues are read, to tell what each did with the message. */
const FOLLOWED_QUEUES = 20;

interface Draft {
  vhost: string;
  exchange: string;
  routingKey?: string;
  headers?: string;
  properties?: Api.Table;
}

interface Outgoing {
  routing_key: string;
  payload: string;
  properties: Api.Table;
}

/** The reply tells neither of a dropped duplicate nor which queue was full, and the queues' counters do. */
async function send(vhost: string, exchange: string, message: Outgoing): Promise<string> {
  const address = path`/exchanges/${vhost}/${exchangeInPath(exchange)}`;
  const { routing_key, properties } = message;
  const { queues } = await request<Api.Route>("POST", `${address}/route`, { routing_key, properties });
  const followed = queues.slice(0, FOLLOWED_QUEUES);
  const readCounters = (): Promise<(Api.MessageStats | undefined)[]> =>
    Promise.all(followed.map(async (name) => (await find<Api.Queue>(path`/queues/${vhost}/${name}`))?.message_stats));

  const before = await readCounters();
  const { routed, isRefused } = await change<{ routed: boolean; isRefused?: boolean }>(
    "POST",
    `${address}/publish`,
    message,
  ).catch((error: ApiError) =>
    error.message.startsWith("Unable to publish") ? { routed: true, isRefused: true } : Promise.reject(error),
  );
  if (!routed) throw new Error("No queue took the message: no binding matches it.");
  if (!isRefused && !properties.message_id) return `Message published to ${plural(queues.length, "queue")}.`;

  // The message is out, so a failure to learn more must not look like a failure to publish.
  const after = await readCounters().catch(() => []);
  const rose = (at: number, counter: "publish" | "deduplicate"): boolean =>
    after[at]?.[counter] !== before[at]?.[counter];
  const missed = followed.filter((_, at) => !rose(at, "publish") && rose(at, "deduplicate") !== Boolean(isRefused));
  if (!isRefused && missed.length === 0) return `Message published to ${plural(queues.length, "queue")}.`;
  const who = someOf(queues.length === 1 ? queues : missed) || "a queue";
  const why = isRefused ? `Refused by ${who}, for being full.` : `Dropped by ${who}, as a duplicate.`;
  if (Math.max(missed.length, 1) === queues.length) throw new Error(`${why} Nothing was stored.`);
  return `${why} The other queues that it goes to have it, so publishing again would double it there.`;
}

export function publish({ vhost, exchange, routingKey, headers, properties }: Draft): void {
  ask({
    title: `Publish to ${exchange || "the default exchange"}`,
    vhost,
    verb: "Publish",
    body: (
      <>
        <Field label="Routing key" name="routingKey" initial={routingKey} />
        <Field label="Body" name="body" type="lines" />
        <Field label="Headers" name="headers" initial={headers} example='{"customer": "c-17"}' />
        <div class="fields">
          <Field label="Content type" name="contentType" example="text/plain" />
          <Field label="Message id" name="messageId" initial={properties?.message_id as string} />
          <Field label="Delay (ms)" name="delay" type="number" min={0} />
        </div>
      </>
    ),
    async submit(values) {
      const delay = values("delay") ? { "x-delay": Number(values("delay")) } : {};
      return send(vhost, exchange, {
        routing_key: values("routingKey"),
        payload: values("body"),
        properties: {
          ...properties,
          delivery_mode: 2,
          content_type: values("contentType") || undefined,
          message_id: values("messageId") || undefined,
          headers: { ...parseTable("Headers", values("headers")), ...delay },
        },
      });
    },
  });
}
