import type { JSX } from "preact";
import { signOut } from "./api/client.js";
import { place, setQuery } from "./location.js";
import { sections } from "./sections.js";
import { useSession } from "./session.js";
import { chosenVhost, theme } from "./store.js";
import { Icon } from "./ui/icon.js";

function switchTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (theme.get() || system) === "dark" ? "light" : "dark";
  theme.set(next === system ? "" : next);
}

function chooseVhost(vhost: string): void {
  setQuery({ page: "", vhost: "", exchange: "" });
  const [section, ofQueue] = place.get().segments;
  if (vhost && ofQueue && ofQueue !== vhost) location.hash = `#/${section}`;
  chosenVhost.set(vhost);
}

export function Sidebar({ current }: { current: string }): JSX.Element {
  const { user, vhost, vhosts, watchesOthers, may } = useSession();
  return (
    <aside class="sidebar">
      <a class="brand" href="#/">
        <img src="logo.svg" alt="" /> Warren
      </a>
      {vhosts.length > (watchesOthers ? 0 : 1) && (
        <select aria-label="Virtual host" value={vhost} onChange={(event) => chooseVhost(event.currentTarget.value)}>
          <option value="">All virtual hosts</option>
          {vhosts.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      )}
      <nav aria-label="Sections">
        {sections
          .filter(({ needs }) => !needs || may(needs))
          .map(({ path, title, icon, shortcut }) => (
            <a key={path} href={`#/${path}`} aria-current={path === current ? "page" : undefined}>
              <Icon name={icon} />
              {title}
              <span class="shortcut" aria-hidden="true">
                g {shortcut}
              </span>
            </a>
          ))}
      </nav>
      <footer>
        <span class="clip">{user}</span>
        <button type="button" class="quiet" aria-label="Switch theme" title="Switch theme" onClick={switchTheme}>
          <Icon name="contrast" />
        </button>
        <button type="button" class="quiet" aria-label="Sign out" title="Sign out" onClick={signOut}>
          <Icon name="leave" />
        </button>
      </footer>
    </aside>
  );
}
