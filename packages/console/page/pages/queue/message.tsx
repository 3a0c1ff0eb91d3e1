import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type * as Api from "../../../src/contract.js";
import { request } from "../../api/client.js";
import { bytes, dateTime, exchangeName, plural, relative, text } from "../../format.js";
import { path } from "../../location.js";
import { confirmRemoval } from "../../ui/dialog.js";
import { Badge, Button, Facts } from "../../ui/layout.js";
import { announce } from "../../ui/notices.js";
import { deathOf } from "./death.js";

const PREVIEW_LENGTH = 200;
/** Laying out more would hang the page. */
const MAX_SHOWN_BYTES = 1024 * 1024;
/** These say again what x-death and the summary do. */
const REPEATED_HEADERS = /^x-((first|last)-death-|error$|attempts$)/;

/** The list is not renewed under the reader, so a message can expire while it is on show. */
function hasExpired({ state, enqueued_at, properties }: Api.StoredMessage, queue: Api.Queue, now: number): boolean {
  const lifetimes = [properties.expiration, queue.features["message-ttl"]];
  return state === "ready" && lifetimes.some((ms) => Number(enqueued_at) + Number(ms) < now);
}

async function readWhole(listing: string, id: string): Promise<Api.StoredMessage> {
  const [message] = (await request<Api.MessagePage>("GET", listing + path`?id=${id}`)).items;
  if (!message) throw new Error("The message has moved on. Refresh the list.");
  return message;
}

function download({ id, payload, payload_encoding }: Api.StoredMessage): void {
  const body = payload_encoding === "base64" ? Uint8Array.from(atob(payload), (byte) => byte.charCodeAt(0)) : payload;
  const href = URL.createObjectURL(new Blob([body], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: id }).click();
  URL.revokeObjectURL(href);
}

interface MessageProps {
  message: Api.StoredMessage;
  queue: Api.Queue;
  address: string;
  listing: string;
}

export function Message({ message: listed, queue, address, listing }: MessageProps): JSX.Element {
  const [whole, setWhole] = useState<Api.StoredMessage>();
  const message = { ...listed, ...(whole && { payload: whole.payload, payload_encoding: whole.payload_encoding }) };
  const withWhole = (use: (read: Api.StoredMessage) => void) => (): void =>
    void readWhole(listing, message.id).then(use, (error: Error) => announce(error.message));
  const { headers = {}, ...properties } = message.properties;
  const death = deathOf(message, queue.name);
  const moment = message.due_at ?? message.enqueued_at;
  const verb = message.state === "delayed" ? "Cancel" : "Remove";
  const remove = (): void =>
    confirmRemoval({
      verb: `${verb} message`,
      what: `${message.id} of ${queue.name}`,
      vhost: queue.vhost,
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
          {hasExpired(message, queue, Date.now()) && <Badge>expired</Badge>}
          {message.failed_attempts > 0 && (
            <Badge tone="warn">{plural(message.failed_attempts, "failed attempt")}</Badge>
          )}
          {death && !death.isOver && <Badge tone="bad">{(death.error ?? death.explanation).slice(0, 48)}</Badge>}
        </span>
        <span class="note">{moment && relative(moment)}</span>
      </summary>
      <div class="columns">
        <Facts
          of={[
            [
              death?.isOver ? "Died earlier" : "Dead letter",
              death && `${death.explanation} in ${death.queue ?? "an unknown queue"}`,
            ],
            ["Error", death?.error],
            ["Attempts", death?.attempts],
            ["Exchange", exchangeName(message.exchange)],
            ["Routing key", message.routing_key],
            ["Enqueued", message.enqueued_at !== null && dateTime(message.enqueued_at)],
            [message.state === "retrying" ? "Next attempt" : "Due", message.due_at && dateTime(message.due_at)],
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
        {shownBytes < message.payload_bytes && message.payload_bytes <= MAX_SHOWN_BYTES && (
          <Button onClick={withWhole(setWhole)}>Show whole body</Button>
        )}
        <Button onClick={withWhole(download)}>Download body</Button>
        <Button kind="danger" onClick={remove}>
          {verb} message
        </Button>
      </div>
    </details>
  );
}
