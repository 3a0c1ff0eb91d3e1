import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { change } from "../api/client.js";
import { createStore, token } from "../store.js";
import { useSubmission, type Values, ValuesContext, valuesOf } from "./form.js";
import { Button } from "./layout.js";
import { announce, Problem } from "./notices.js";

interface Question {
  title: string;
  /** The virtual host that it acts in, unless the form asks for one. */
  vhost?: string;
  body: ComponentChildren;
  /** The label of the submit button. */
  verb: string;
  dangerous?: boolean;
  /** What these values would destroy or widen, if anything. They are then submitted only at a second press. */
  warn?(values: Values): Promise<string | false | undefined>;
  /** Resolves to the sentence that reports success. A rejection shows in the dialog, which stays open. */
  submit(values: Values): Promise<string>;
  /** The address to go to after success. */
  leadsTo?(values: Values): string;
}

const question = createStore<(Question & { id: number }) | undefined>(undefined);
let lastId = 0;

export const ask = (next: Question): void => question.set({ ...next, id: ++lastId });

interface Removal extends Pick<Question, "verb" | "vhost" | "leadsTo" | "warn"> {
  what: string;
  consequence: ComponentChildren;
  path: string;
  /** As a function, it is given the number of things that went. */
  done: string | ((count: number) => string);
}

/** Asks before a DELETE. */
export function confirmRemoval({ what, consequence, path, done, ...rest }: Removal): void {
  ask({
    ...rest,
    title: `${rest.verb} ${what}?`,
    body: <div>{consequence}</div>,
    dangerous: true,
    submit: () =>
      change<{ count: number }>("DELETE", path).then((reply) => (typeof done === "string" ? done : done(reply.count))),
  });
}

export function RemoveButton(removal: Removal): JSX.Element {
  return (
    <Button kind="quiet" onClick={() => confirmRemoval(removal)}>
      {removal.verb}
    </Button>
  );
}

/** A dialog ends with its host, which belongs to one page, vhost and login. */
export function DialogHost(): JSX.Element | null {
  const current = question.use();
  useLayoutEffect(() => () => question.set(undefined), []);
  return current ? <Dialog key={current.id} {...current} /> : null;
}

function Dialog({ title, vhost, body, verb, dangerous, warn, submit, leadsTo }: Question): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const form = useRef<HTMLFormElement>(null);
  const [typed, setTyped] = useState({ values: valuesOf(null) });
  const [warning, setWarning] = useState<string>();
  const onInput = (): void => {
    setTyped({ values: valuesOf(form.current) });
    setWarning(undefined);
  };
  useLayoutEffect(() => {
    dialog.current?.showModal();
    onInput();
  }, []);
  // Closing the element, and not just dropping it, hands the focus back to the button that opened it.
  const close = (): void => {
    dialog.current?.close();
    question.set(undefined);
  };
  const { onSubmit, busy, error } = useSubmission(async (values) => {
    const login = token.get();
    const caution = warning === undefined && (await warn?.(values));
    if (caution || !dialog.current) return setWarning(caution || undefined);
    // By the time of the reply this dialog may be gone, and another open.
    const outcome = await submit(values).catch((error: Error) => (dialog.current ? Promise.reject(error) : error));
    if (token.get() === login) announce(typeof outcome === "string" ? outcome : `${title}: ${outcome.message}`);
    if (!dialog.current) return;
    close();
    if (leadsTo) location.hash = leadsTo(values);
  });
  return (
    <dialog ref={dialog} aria-label={title} onCancel={close}>
      <form ref={form} onSubmit={onSubmit} onInput={onInput}>
        <header>
          <h2>{title}</h2>
          {vhost && <div class="note">In virtual host {vhost}</div>}
        </header>
        <ValuesContext.Provider value={typed.values}>{body}</ValuesContext.Provider>
        <Problem error={error} />
        <p class="notice" role="alert" hidden={!warning}>
          {warning}
        </p>
        <div class="actions">
          <Button onClick={close}>Back</Button>
          <button
            type="submit"
            class={dangerous || warning ? "danger" : "primary"}
            aria-busy={busy}
            // A double click must not pass over the warning that its first half brings up.
            onClick={(event) => event.detail > 1 && event.preventDefault()}
          >
            {warning ? `${verb} anyway` : verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
