import type { VhostAccess } from "@warrenmq/admin";

/** The rule of a route that takes a permission on the queue or exchange that its path names. */
export function needs(kind: "configure" | "write" | "read", type: "queue" | "exchange") {
  return {
    role: "management",
    permit: (rights: VhostAccess, { name }: { name: string }) => rights.check(kind, type, name),
  } as const;
}
