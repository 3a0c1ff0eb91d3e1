import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { bytes, dateTime, exchangeName, relative, text } from "../../format.js";
import { path } from "../../location.js";
import { confirmRemoval } from "../../ui/dialog.js";
import { Badge, Button, Facts } from "../../ui/layout.js";

const PREVIEW_LENGTH = 200;
/** These say again what x-death and the summary do. */
const REPEATED_HEADERS = /^x-((first|last)-death-|error$)/;

const EXPLANATIONS = new Map([
  ["rejected", "Rejected by a consumer"],
  ["expired", "Its time to live ran out"],
  ["maxlen", "Pushed out by the length limit"],
  ["delivery_limit", "Out of attempts"],
]);

/** Any publisher can set these headers, to values of any type. */
export function deathOf({
  properties: { headers = {} },
}: Api.Message): { reason: string; summary: string } | undefined {
  const deaths = headers["x-death"];
  const latest: Api.Table | undefined = Array.isArray(deaths) ? deaths[0] : undefined;
  if (typeof latest?.reason !== "string") return undefined;
  const explanation = EXPLANATIONS.get(latest.reason) ?? latest.reason;
  return { reason: latest.reason, summary: `${explanation} in ${text(latest.queue ?? "an unknown queue")}` };
}

export function Message({ message, address }: { message: Api.StoredMessage; address: string }): JSX.Element {
  const { headers = {}, ...properties } = message.properties;
  const death = deathOf(message);
  const error = death && headers["x-error"] !== undefined ? text(headers["x-error"]) : undefined;
  const verb = message.state === "delayed" ? "Cancel" : "Remove";
  const remove = (): void =>
    confirmRemoval({
      verb: `${verb} message`,
      what: message.id,
      consequence: "It is dropped for good, and is not dead-lettered.",
      path: address + path`/messages/${message.id}`,
      done: "Message dropped.",
    });
  const entries = (table: Api.Table): [string, string][] =>
    Object.entries(table).map(([name, value]) => [name, text(value)]);
  const shownBytes =
    message.payload_encoding === "base64" ? atob(message.payload).length : new Blob([message.payload]).size;

  return (
    <details class="message">
      <summary>
        <span class="clip">{message.routing_key || "(no key)"}</span>
        <code class="clip note">{message.payload.slice(0, PREVIEW_LENGTH)}</code>
        <span class="clip">
          {message.state !== "ready" && <Badge tone="warn">{message.state.replace("_", "-")}</Badge>}
          {death && <Badge tone="bad">{error ? error.slice(0, 48) : death.reason}</Badge>}
        </span>
        <span class="note">{relative(message.due_at ?? message.enqueued_at)}</span>
      </summary>
      <div class="columns">
        <Facts
          of={[
            ["Dead letter", death?.summary],
            ["Error", error],
            ["Exchange", exchangeName(message.exchange)],
            ["Routing key", message.routing_key],
            ["Enqueued", dateTime(message.enqueued_at)],
            ["Due", message.due_at && dateTime(message.due_at)],
            ["Size", bytes(message.payload_bytes)],
            ["Shown", shownBytes < message.payload_bytes && `the first ${bytes(shownBytes)}`],
            ["Shown as", message.payload_encoding === "base64" && "base64"],
            ...entries(properties),
          ]}
        />
        <div>
          <pre>{message.payload}</pre>
          <Facts of={entries(headers).filter(([name]) => !(death && REPEATED_HEADERS.test(name)))} />
        </div>
      </div>
      <div class="actions">
        <Button kind="danger" onClick={remove}>
          {verb} message
        </Button>
      </div>
    </details>
  );
}
