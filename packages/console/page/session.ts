import { createContext } from "preact";
import { useContext } from "preact/hooks";

export interface Session {
  user: string;
  vhosts: string[];
  /** The vhost that lists are limited to; empty for all. */
  vhost: string;
  /** The user sees the totals and connections of vhosts besides `vhosts`. */
  watchesOthers?: boolean;
  /** Whether the user has this tag, or is an administrator. */
  may(tag: "administrator" | "monitoring" | "policymaker"): boolean;
}

export const SessionContext = createContext<Session>({ user: "", vhosts: [], vhost: "", may: () => false });

export const useSession = (): Session => useContext(SessionContext);
