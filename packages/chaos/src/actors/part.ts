/** What the conductor asks one process to be. */
export interface Part {
  readonly role: "publisher" | "consumer" | "archivist" | "binder" | "operator" | "churner" | "glutton";
  readonly protocol: "sdk" | "amqp";
  /** Which server it reaches AMQP through. */
  readonly server: number;
  /** Messages a second, for a publisher. */
  readonly rate?: number;
  /** A publisher's usual size of body. Default: 100. */
  readonly bodyBytes?: number;
  /** Whether a consumer takes the archives as they fill. */
  readonly takesArchives?: boolean;
}

export interface Assignment extends Part {
  readonly id: number;
  readonly seed: string;
  readonly journalFile: string;
  readonly redisUrl: string;
  readonly amqpUrl: string;
}

/** Sent to the conductor once the actor is at work, and then ten times a second. */
export interface Progress {
  confirmed: number;
  delivered: number;
  /** The first few that the actor should not have had, and went on after. */
  readonly errors: string[];
  /** For each work queue, when the newest message that this consumer has had from it was published. */
  readonly newestSentAt: number[];
}
