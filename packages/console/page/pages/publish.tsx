import { change } from "../api/client.js";
import { exchangeInPath, path } from "../location.js";
import { ask } from "../ui/dialog.js";
import { Field, parseTable } from "../ui/form.js";

interface Draft {
  vhost: string;
  exchange: string;
  routingKey?: string;
  headers?: string;
}

export function publish({ vhost, exchange, routingKey, headers }: Draft): void {
  ask({
    title: `Publish to ${exchange || "the default exchange"}`,
    verb: "Publish",
    body: (
      <>
        <Field label="Routing key" name="routingKey" initial={routingKey} />
        <Field label="Body" name="body" type="lines" />
        <Field label="Headers" name="headers" initial={headers} hint='{"customer": "c-17"}' />
        <div class="fields">
          <Field label="Content type" name="contentType" hint="application/json" />
          <Field label="Message id" name="messageId" />
          <Field label="Delay (ms)" name="delay" type="number" />
        </div>
      </>
    ),
    async submit(values) {
      const delay = values("delay") ? { "x-delay": Number(values("delay")) } : {};
      const target = path`/exchanges/${vhost}/${exchangeInPath(exchange)}/publish`;
      const { routed } = await change<{ routed: boolean }>("POST", target, {
        routing_key: values("routingKey"),
        payload: values("body"),
        payload_encoding: "string",
        properties: {
          delivery_mode: 2,
          content_type: values("contentType") || undefined,
          message_id: values("messageId") || undefined,
          headers: { ...parseTable("Headers", values("headers")), ...delay },
        },
      });
      if (!routed) throw new Error("No queue took the message: no binding matches it.");
      return "Message published.";
    },
  });
}
