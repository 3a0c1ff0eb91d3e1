// What a policy would do, before it is saved.
import type { JSX } from "preact";
import type * as Api from "../../../src/contract.js";
import { inVhost, request } from "../../api/client.js";
import { useLive } from "../../api/use-live.js";
import { bytes, count, exactDuration, plural, someOf } from "../../format.js";
import { path } from "../../location.js";
import { useValues } from "../../ui/form.js";
import { useSettled } from "../../ui/paged-table.js";

export function Matches({ vhost }: { vhost?: string }): JSX.Element {
  const values = useValues();
  const pattern = useSettled(values("pattern"));
  const noun = values("applyTo") === "exchanges" ? "exchange" : "queue";
  const query = new URLSearchParams({ name: pattern, use_regex: "true", page: "1", page_size: "10", columns: "name" });
  const listing = pattern ? `${inVhost(`${noun}s`, vhost ?? values("vhost"))}?${query}` : undefined;
  const { data, error, isOutdated } = useLive<Api.Page<{ name: string }>>(listing, { everyMs: 10_000 });
  const names = data?.items.map(({ name }) => name) ?? [];
  const found = data && `Matches ${plural(data.filtered_count, noun)}${names.length ? ": " : "."}`;
  const summary = isOutdated ? "…" : (error?.message ?? (found && found + someOf(names, data.filtered_count)));
  return <p class="note">{pattern ? summary : "A regular expression, such as ^orders\\. or .* for every name."}</p>;
}

function describe({ queue, setting, limit, holds }: Api.PolicyLoss): string {
  const words = {
    "max-length": () => `${count(holds - limit)} of ${count(holds)}`,
    "max-length-bytes": () => `${bytes(holds - limit)} of ${bytes(holds)}`,
    "message-ttl": () => `any of ${count(holds)} that wait over ${exactDuration(limit)}`,
    expires: () => `the queue itself with ${plural(holds, "message")}, after ${exactDuration(limit)} unused`,
  };
  return `${queue} (${words[setting]()})`;
}

/** Says which queues would lose messages, if any would. Deleting a policy can let a stricter one take over. */
export async function warnOfLosses(vhost: string, name: string, policy?: object): Promise<string | undefined> {
  const { losses } = await request<Api.PolicyPreview>("POST", path`/policies/${vhost}/${name}/preview`, { policy });
  if (losses.length === 0) return undefined;
  return `This drops or dead-letters messages from ${plural(losses.length, "queue")} in ${vhost}: ${someOf(losses.map(describe))}.`;
}

/** The queues whose settings change if the policy goes. */
export function Dependents({ vhost, name }: Api.Policy): JSX.Element {
  const { data, error } = useLive<Api.PolicyPreview>(path`/policies/${vhost}/${name}/preview`, {
    everyMs: 10_000,
    body: {},
  });
  if (!data) return <p>{error?.message ?? "Counting…"}</p>;
  const { changed } = data;
  return (
    <p>
      {changed.length > 0
        ? `That changes ${plural(changed.length, "queue")}: ${someOf(changed)}`
        : "That changes no queue."}
    </p>
  );
}
