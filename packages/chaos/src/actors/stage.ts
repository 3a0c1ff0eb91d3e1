import type { Random } from "@warrenmq/testkit";
import type { Journal } from "../ledger/journal.js";
import type { Assignment, Progress } from "./part.js";

/** What each role works with. */
export interface Stage {
  readonly assignment: Assignment;
  readonly journal: Journal;
  readonly progress: Progress;
  readonly random: Random;
  /** The conductor has asked the actor to finish what it has begun, and leave. */
  isStopping: boolean;
}
