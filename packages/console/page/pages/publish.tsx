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

/**
 * The reply tells neither of a dropped duplicate nor which queue was full, so this watches the queues' counters. Other
 * publishers move those too: only a counter that stood still proves anything.
 */
async function send(vhost: string, exchange: string, message: Outgoing): Promise<string> {
  const address = path`/exchanges/${vhost}/${exchangeInPath(exchange)}`;
  const { routing_key, properties } = message;
  const { queues } = await request<Api.Route>("POST", `${address}/route`, { routing_key, properties });
  const followed = queues.slice(0, FOLLOWED_QUEUES);
  const readCounters = (): Promise<(Api.MessageStats | undefined)[]> =>
    Promise.all(followed.map(async (name) => (await find<Api.Queue>(path`/queues/${vhost}/${name}`))?.message_stats));

  const before = await readCounters();
  const outcome = await change<{ routed: boolean }>("POST", `${address}/publish`, message).then(
    ({ routed }) => (routed ? "stored" : "unroutable"),
    (error: ApiError) => (error.message.startsWith("Unable to publish") ? "refused" : Promise.reject(error)),
  );
  if (outcome === "unroutable") throw new Error("No queue took the message: no binding matches it.");
  const published = `Message published to ${plural(queues.length, "queue")}.`;
  if (outcome === "stored" && !properties.message_id) return published;

  // The message is out, so a failure to learn more must not look like a failure to publish.
  const after = await readCounters().catch(() => []);
  const stoodStill = (counter: "publish" | "deduplicate"): Set<string> =>
    new Set(followed.filter((_, at) => after[at] && after[at][counter] === before[at]?.[counter]));
  const [tookNothing, droppedNothing] = [stoodStill("publish"), stoodStill("deduplicate")];
  const missed = [...tookNothing].filter((name) => droppedNothing.has(name) === (outcome === "refused"));
  if (outcome === "stored" && missed.length === 0) {
    return droppedNothing.size === queues.length
      ? published
      : `${published} One that had seen this id may have dropped it.`;
  }
  const who = someOf(queues.length === 1 ? queues : missed) || "a queue";
  const why = outcome === "refused" ? `Refused by ${who}, for being full.` : `Dropped by ${who}, as a duplicate.`;
  if (Math.max(missed.length, 1) === queues.length) throw new Error(`${why} Nothing was stored.`);
  return `${why} Its other queues keep it if they can, and publishing again would double it there.`;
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
