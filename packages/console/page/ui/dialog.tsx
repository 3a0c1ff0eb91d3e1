import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { change } from "../api/client.js";
import { createStore } from "../store.js";
import { useSubmission, type Values } from "./form.js";
import { Button } from "./layout.js";
import { announce, Problem } from "./notices.js";

interface Question {
  title: string;
  body: ComponentChildren;
  /** The label of the submit button. */
  verb: string;
  dangerous?: boolean;
  /** Resolves to the sentence that reports success. A rejection shows in the dialog, which stays open. */
  submit(values: Values): Promise<string>;
}

const question = createStore<Question | undefined>(undefined);
const dismiss = (): void => question.set(undefined);
addEventListener("hashchange", dismiss);

export const ask = (next: Question): void => question.set(next);

interface Removal {
  verb: string;
  what: string;
  consequence: string;
  path: string;
  done: string;
  afterwards?(): void;
}

/** Asks before a DELETE. */
export function confirmRemoval({ verb, what, consequence, path, done, afterwards }: Removal): void {
  ask({
    title: `${verb} ${what}?`,
    body: <p>{consequence}</p>,
    verb,
    dangerous: true,
    async submit() {
      await change("DELETE", path);
      afterwards?.();
      return done;
    },
  });
}

export function RemoveButton(removal: Removal): JSX.Element {
  return (
    <Button kind="quiet" onClick={() => confirmRemoval(removal)}>
      {removal.verb}
    </Button>
  );
}

export function DialogHost(): JSX.Element | null {
  const current = question.use();
  return current ? <Dialog {...current} /> : null;
}

function Dialog({ title, body, verb, dangerous, submit }: Question): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  // Closing the element, and not just dropping it, hands the focus back to the button that opened it.
  const close = (): void => {
    dialog.current?.close();
    dismiss();
  };
  const { onSubmit, busy, error } = useSubmission(async (values) => {
    announce(await submit(values));
    close();
  });
  return (
    <dialog ref={dialog} aria-label={title} onCancel={close}>
      <form onSubmit={onSubmit}>
        <h2>{title}</h2>
        {body}
        <Problem error={error} />
        <div class="actions">
          <Button onClick={close}>Back</Button>
          <button type="submit" class={dangerous ? "danger" : "primary"} aria-busy={busy}>
            {verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
