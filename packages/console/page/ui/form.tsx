import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type * as Api from "../../src/contract.js";
import { useSession } from "../session.js";

/** A submitted form's value by its field's name; empty if the field is absent. */
export type Values = (name: string) => string;

interface FieldProps {
  label: string;
  name: string;
  initial?: string;
  hint?: string;
  required?: boolean;
  type?: "text" | "password" | "number" | "lines";
  options?: readonly string[];
  autocomplete?: string;
}

export function Field({ label, initial, hint, type = "text", options, ...input }: FieldProps): JSX.Element {
  const shared = { autocomplete: "off", spellcheck: false, defaultValue: initial, placeholder: hint, ...input };
  const id = `field-${input.name}`;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {options ? (
        <Choice id={id} name={input.name} options={options} initial={initial} />
      ) : type === "lines" ? (
        <textarea id={id} rows={3} {...shared} />
      ) : (
        <input id={id} type={type as "text"} {...shared} />
      )}
    </div>
  );
}

function Choice(props: { id: string; name: string; options: readonly string[]; initial?: string }): JSX.Element {
  const { options, initial, ...select } = props;
  const [value, setValue] = useState(initial || options[0]);
  return (
    <select {...select} value={value} onChange={(event) => setValue(event.currentTarget.value)}>
      {options.map((option) => (
        <option key={option} value={option}>
          {option}
        </option>
      ))}
    </select>
  );
}

export function VhostField(): JSX.Element {
  const { vhost, vhosts } = useSession();
  if (vhost) return <input type="hidden" name="vhost" value={vhost} />;
  return <Field label="Virtual host" name="vhost" options={vhosts} />;
}

/** Reads a JSON object that was typed into the named field. */
export function parseTable(label: string, typed: string): Api.Table {
  let value: unknown;
  try {
    value = JSON.parse(typed.trim() || "{}");
  } catch (error) {
    throw new Error(`${label} must be JSON: ${(error as Error).message}`);
  }
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Api.Table;
  throw new Error(`${label} must be a JSON object, such as {"name": "value"}.`);
}

interface Submission {
  onSubmit(event: SubmitEvent): void;
  busy: boolean;
  error?: Error;
}

export function useSubmission(submit: (values: Values) => Promise<void>): Submission {
  const [state, setState] = useState<Omit<Submission, "onSubmit">>({ busy: false });
  return {
    ...state,
    onSubmit(event) {
      event.preventDefault();
      if (state.busy) return;
      const data = new FormData(event.currentTarget as HTMLFormElement);
      setState({ busy: true });
      submit((name) => String(data.get(name) ?? "")).then(
        () => setState({ busy: false }),
        (error: Error) => setState({ busy: false, error }),
      );
    },
  };
}
