import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef } from "preact/hooks";
import type * as Api from "../src/contract.js";
import { endLogin } from "./api/client.js";
import { useLive } from "./api/use-live.js";
import { place } from "./location.js";
import { Login } from "./pages/login.js";
import { QueuePage } from "./pages/queue/queue.js";
import { sections } from "./sections.js";
import { type Session, SessionContext, useSession } from "./session.js";
import { Sidebar } from "./sidebar.js";
import { chosenVhost, theme, token } from "./store.js";
import { DialogHost } from "./ui/dialog.js";
import { Empty, Problem, StaleNotice, Toast } from "./ui/notices.js";

export function App(): JSX.Element {
  const chosenTheme = theme.use();
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = chosenTheme;
  }, [chosenTheme]);
  const currentToken = token.use();
  return currentToken ? <SignedIn key={currentToken} /> : <Login />;
}

function SignedIn(): JSX.Element {
  const identity = useLive<Api.Whoami>("/whoami", { everyMs: 5000 });
  const chosen = chosenVhost.use();
  const { segments, query } = place.use();
  const address = JSON.stringify(segments);
  const main = useRef<HTMLElement>(null);
  useShortcuts();
  useEffect(() => {
    if (identity.error?.status === 401) endLogin("Your user no longer has a tag that allows signing in.");
  }, [identity.error]);
  // As after a page load, the keyboard starts from the top of the new page.
  useLayoutEffect(() => {
    main.current?.focus();
    scrollTo(0, 0);
  }, [address]);

  if (!identity.data) return <Problem error={identity.error} />;
  const { name, tags, vhosts } = identity.data;
  const may: Session["may"] = (tag) => tags.includes(tag) || tags.includes("administrator");
  const watchesOthers = may("monitoring") && !may("administrator");
  const session: Session = {
    user: name,
    vhosts,
    watchesOthers,
    vhost: vhosts.length === 1 && !watchesOthers ? (vhosts[0] ?? "") : vhosts.includes(chosen) ? chosen : "",
    may,
  };
  return (
    <SessionContext.Provider value={session}>
      <Sidebar current={segments[0] ?? ""} />
      <main ref={main} tabIndex={-1}>
        <StaleNotice />
        {vhosts.length === 0 && (
          <p class="notice">You have permissions in no virtual host, so no queue or exchange is listed for you.</p>
        )}
        <CurrentPage key={address + session.vhost} segments={segments} />
      </main>
      <DialogHost key={JSON.stringify([address, session.vhost, query.get("vhost"), query.get("exchange")])} />
      <Toast />
    </SessionContext.Provider>
  );
}

function CurrentPage({ segments: [first = "", vhost, name] }: { segments: string[] }): JSX.Element {
  const { may } = useSession();
  if (first === "queues" && vhost && name) return <QueuePage vhost={vhost} name={name} />;
  const section = sections.find(({ path }) => path === first);
  if (section?.needs && !may(section.needs)) return <Empty>This page needs the {section.needs} tag.</Empty>;
  return section ? <section.Page /> : <Empty>There is no such page.</Empty>;
}

/** `/` goes to the search box; `g`, then a section's letter, goes to that section. */
function useShortcuts(): void {
  useEffect(() => {
    let previousKey = "";
    const onKey = (event: KeyboardEvent): void => {
      const isTyping = (event.target as Element).closest("input, textarea, select, dialog");
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      const section = previousKey === "g" && sections.find(({ shortcut }) => shortcut === event.key);
      previousKey = event.key;
      if (section) location.hash = `#/${section.path}`;
      else if (event.key === "/") {
        event.preventDefault();
        document.querySelector<HTMLInputElement>("main input[type=search]")?.focus();
      }
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}
