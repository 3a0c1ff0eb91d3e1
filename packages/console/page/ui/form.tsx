import { createContext, type JSX } from "preact";
import { useContext, useState } from "preact/hooks";
import type * as Api from "../../src/contract.js";
import { useSession } from "../session.js";

/** A form's value by its field's name; empty if the field is absent. Ticked boxes of one name are joined by commas. */
export type Values = (name: string) => string;

export function valuesOf(form: HTMLFormElement | null): Values {
  const data = new FormData(form ?? undefined);
  return (name) => data.getAll(name).join();
}

export const ValuesContext = createContext(valuesOf(null));

/** What the dialog's form holds at this moment. */
export const useValues = (): Values => useContext(ValuesContext);

/** Sets a field as if it had been typed in. */
export function fill(name: string, value: string): void {
  const field = document.getElementById(`field-${name}`) as HTMLInputElement;
  field.value = value;
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

/** Spaces around a name come from pasting, and could not be seen afterwards. */
export function nameIn(values: Values): string {
  const name = values("name").trim();
  if (name === "") throw new Error("The name is empty.");
  return name;
}

interface FieldProps {
  label: string;
  name: string;
  initial?: string;
  /** What an empty field means. */
  hint?: string;
  example?: string;
  min?: number;
  required?: boolean;
  type?: "text" | "password" | "number" | "lines";
  options?: readonly string[];
  autocomplete?: string;
}

export function Field({ label, initial, hint, example, type = "text", options, ...input }: FieldProps): JSX.Element {
  const placeholder = example ? `e.g. ${example}` : hint;
  const shared = { autocomplete: "off", spellcheck: false, defaultValue: initial, placeholder, ...input };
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
    <select {...select} value={value} onInput={(event) => setValue(event.currentTarget.value)}>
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
  if (vhosts.length === 1) return <input type="hidden" name="vhost" value={vhosts[0]} />;
  return <Field label="Virtual host" name="vhost" options={vhosts} initial={vhost} />;
}

/** Reads a JSON object that was typed into the named field. */
export function parseTable(label: string, typed: string): Api.Table {
  let value: unknown;
  let isRounded = false;
  try {
    value = JSON.parse(typed.trim() || "{}", (_, item) => {
      isRounded ||= typeof item === "number" && Math.abs(item) > Number.MAX_SAFE_INTEGER;
      return item;
    });
  } catch (error) {
    throw new Error(`${label} must be JSON: ${(error as Error).message}`);
  }
  if (isRounded) throw new Error(`${label}: a number this large would be rounded. Put it in quotes, as text.`);
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as Api.Table;
  throw new Error(`${label} must be a JSON object, such as {"name": "value"}.`);
}

/** As `parseTable`, for text that is still being typed. */
export function tryTable(label: string, typed: string): { table?: Api.Table; mistake?: Error } {
  try {
    return { table: parseTable(label, typed) };
  } catch (error) {
    return { mistake: error as Error };
  }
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
      setState({ busy: true });
      submit(valuesOf(event.currentTarget as HTMLFormElement)).then(
        () => setState({ busy: false }),
        (error: Error) => setState({ busy: false, error }),
      );
    },
  };
}
