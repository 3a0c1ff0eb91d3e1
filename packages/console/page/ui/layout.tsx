import type { ComponentChildren, JSX } from "preact";
import { useEffect } from "preact/hooks";

interface Titled {
  title: string;
  children?: ComponentChildren;
}

/** The children are the page's actions. */
export function PageHeader({ title, note, children }: Titled & { note?: ComponentChildren }): JSX.Element {
  useEffect(() => {
    document.title = `${title} · Warren`;
  }, [title]);
  return (
    <header class="page-header">
      <div>
        <h1>{title}</h1>
        <div class="note">{note}</div>
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Card({ title, actions, children }: Titled & { actions?: ComponentChildren }): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

export function Figures({ of }: { of: [label: string, value: string | false][] }): JSX.Element {
  return <Definitions class="card figures" of={of} />;
}

export function Facts({ of }: { of: [label: string, value: ComponentChildren][] }): JSX.Element {
  return <Definitions class="facts" of={of} />;
}

/** Leaves out the entries whose value is `false` or missing. */
function Definitions(props: { class: string; of: [string, ComponentChildren][] }): JSX.Element {
  return (
    <dl class={props.class}>
      {props.of
        .filter(([, value]) => value !== false && value !== undefined)
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function Badge(props: {
  tone?: "good" | "warn" | "bad";
  title?: string;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <span class={`badge ${props.tone ?? ""}`} title={props.title}>
      {props.children}
    </span>
  );
}

export function Button(props: {
  kind?: "primary" | "danger" | "quiet";
  disabled?: boolean;
  onClick(): void;
  children: ComponentChildren;
}): JSX.Element {
  return (
    <button type="button" class={props.kind} disabled={props.disabled} onClick={props.onClick}>
      {props.children}
    </button>
  );
}
