import { type OptionKey, QUEUE_OPTIONS } from "@warrenmq/base/queue-options";
import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { bytes, exactDuration, text } from "../format.js";
import { Field, fill, tryTable, useValues } from "./form.js";
import { Button } from "./layout.js";

type Unit = "ms" | "bytes";

/** The one policy setting that is for exchanges. */
const ALTERNATE = "alternate-exchange";

const SETTINGS: [key: OptionKey | typeof ALTERNATE, label: string, unit?: Unit][] = [
  ["retry-max-attempts", "Attempts in all"],
  ["retry-initial-delay", "First retry after", "ms"],
  ["retry-max-delay", "Longest backoff", "ms"],
  ["dead-letter-exchange", "Dead-letter exchange"],
  ["dead-letter-routing-key", "Dead-letter routing key"],
  ["message-ttl", "Message TTL", "ms"],
  ["max-length", "Length limit"],
  ["max-length-bytes", "Size limit", "bytes"],
  ["overflow", "When full"],
  ["expires", "Delete when unused for", "ms"],
  ["ordered-by", "Order by header"],
  ["dedup-window", "Deduplication window", "ms"],
  ["rate-limit", "Rate limit"],
  ["rate-interval", "Rate interval", "ms"],
  ["max-concurrency", "Concurrency limit"],
  ["max-priority", "Highest priority"],
  ["single-active-consumer", "Single active consumer"],
  ["consumer-timeout", "Consumer timeout", "ms"],
  ["delivery-limit", "Delivery limit, for quorum queues"],
  [ALTERNATE, "Alternate exchange"],
];

/** The names among a queue's arguments that look like settings and are none. */
export const unknownArguments = (table: Api.Table): string[] =>
  Object.keys(table).filter(
    (name) => name !== "x-queue-type" && !(name.startsWith("x-") && QUEUE_OPTIONS.has(name.slice(2))),
  );

interface SettingsFieldProps {
  label: string;
  name: string;
  of: "queue" | "policy";
  initial?: Api.Table;
}

/** A field for each queue setting that is in use. They edit the JSON below them, which is what the form submits. */
export function SettingsField({ label, name, of, initial }: SettingsFieldProps): JSX.Element {
  const { table } = tryTable(label, useValues()(name));
  const prefix = of === "queue" ? "x-" : "";
  const offered = SETTINGS.filter(([key]) =>
    key === ALTERNATE ? of === "policy" : of === "queue" || QUEUE_OPTIONS.get(key)?.policy,
  );
  const set = (key: string, value: unknown): void => fill(name, JSON.stringify({ ...table, [prefix + key]: value }));
  const isUsed = ([key]: (typeof SETTINGS)[number]): boolean => table?.[prefix + key] !== undefined;
  return (
    <>
      {offered.filter(isUsed).map(([key, title, unit]) => (
        <div key={key} class="setting">
          <label for={`setting-${key}`}>{unit ? `${title} (${unit})` : title}</label>
          <Setting option={key} unit={unit} value={table?.[prefix + key]} onChange={(value) => set(key, value)} />
          <Button kind="quiet" onClick={() => set(key, undefined)}>
            Remove
          </Button>
        </div>
      ))}
      <select
        aria-label="Add a setting"
        value=""
        disabled={!table}
        onInput={({ currentTarget: { value: key } }) => set(key, choicesOf(key)?.[0] ?? "")}
      >
        <option value="">Add a setting…</option>
        {offered
          .filter((setting) => !isUsed(setting))
          .map(([key, title]) => (
            <option key={key} value={key}>
              {title}
            </option>
          ))}
      </select>
      <Field label={label} name={name} type="lines" initial={initial && JSON.stringify(initial)} hint="Or as JSON" />
    </>
  );
}

function choicesOf(key: string): readonly (string | boolean)[] | undefined {
  const accepts = QUEUE_OPTIONS.get(key)?.accepts;
  return accepts?.kind === "boolean" ? [true, false] : accepts?.kind === "text" ? accepts.oneOf : undefined;
}

function Setting(props: { option: string; unit?: Unit; value: unknown; onChange(value: unknown): void }): JSX.Element {
  const { option, unit, value, onChange } = props;
  const shared = { id: `setting-${option}`, value: text(value) };
  const accepts = QUEUE_OPTIONS.get(option)?.accepts;
  const choices = choicesOf(option);
  if (choices) {
    return (
      <select {...shared} onInput={({ currentTarget }) => onChange(choices[currentTarget.selectedIndex])}>
        {choices.map((choice) => (
          <option key={choice}>{text(choice)}</option>
        ))}
      </select>
    );
  }
  if (accepts?.kind !== "integer")
    return <input {...shared} onInput={(event) => onChange(event.currentTarget.value)} />;
  return (
    <div>
      <input
        {...shared}
        type="number"
        required
        min={accepts.min}
        max={accepts.max}
        onInput={({ currentTarget }) => onChange(currentTarget.value && currentTarget.valueAsNumber)}
      />
      {unit && typeof value === "number" && <span class="note">{(unit === "ms" ? exactDuration : bytes)(value)}</span>}
    </div>
  );
}
