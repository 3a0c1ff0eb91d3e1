import type { JSX } from "preact";
import { Connections } from "./pages/connections.js";
import { Exchanges } from "./pages/exchanges.js";
import { Overview } from "./pages/overview.js";
import { Policies } from "./pages/policies/policies.js";
import { Queues } from "./pages/queues.js";
import { Routing } from "./pages/routing/routing.js";
import { Schedules } from "./pages/schedules.js";
import { Users } from "./pages/users/users.js";
import type { IconName } from "./ui/icon.js";

interface Section {
  path: string;
  title: string;
  icon: IconName;
  shortcut: string;
  Page: () => JSX.Element;
  needs?: "administrator" | "policymaker";
}

export const sections: Section[] = [
  { path: "", title: "Overview", icon: "pulse", shortcut: "o", Page: Overview },
  { path: "queues", title: "Queues", icon: "queue", shortcut: "q", Page: Queues },
  { path: "exchanges", title: "Exchanges", icon: "swap", shortcut: "e", Page: Exchanges },
  { path: "routing", title: "Routing", icon: "fork", shortcut: "r", Page: Routing },
  { path: "connections", title: "Connections", icon: "plug", shortcut: "c", Page: Connections },
  { path: "schedules", title: "Schedules", icon: "clock", shortcut: "s", Page: Schedules, needs: "policymaker" },
  { path: "policies", title: "Policies", icon: "sliders", shortcut: "p", Page: Policies },
  { path: "users", title: "Users", icon: "person", shortcut: "u", Page: Users, needs: "administrator" },
];
