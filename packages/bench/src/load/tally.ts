import type { Verdict } from "../clients/client.js";
import { quantile } from "../statistics.js";
import { featureOf, type Workload } from "../workload.js";
import { nowUs, readNumber, SENT_AT, SEQUENCE_AT } from "./body.js";

/** A run of sequence numbers. No number is used twice in a trial. */
export interface Span {
  readonly first: number;
  readonly count: number;
}

export interface Arrivals {
  readonly endedAtUs: number;
  /** When a twentieth of the messages had arrived. */
  readonly firstTwentiethAtUs: number;
  readonly latency: { readonly p50Ms: number; readonly p99Ms: number } | undefined;
}

const STALL_MS = 20_000;
const UNSEEN = 0;
const REFUSED = 1;
const ACKED = 2;

/** Checks that each message of a span reaches each of its queues once, at its full size. */
export class Tally {
  readonly complete: Promise<Arrivals>;
  readonly #states: Uint8Array;
  readonly #latenciesUs: Float64Array | undefined;
  readonly #copies: number;
  readonly #refusal: Verdict | undefined;
  readonly #firstTwentieth: number;
  #firstTwentiethAtUs = 0;
  #acked = 0;
  #finish: (outcome: Arrivals | Error) => void = () => {};

  constructor(
    private readonly workload: Workload,
    private readonly span: Span,
    stallMs = STALL_MS,
  ) {
    this.#copies = workload.exchangeType === "fanout" ? workload.queues : 1;
    this.#refusal = featureOf(workload).refusal;
    const expected = span.count * this.#copies;
    this.#states = new Uint8Array(expected);
    this.#latenciesUs = workload.perSecond ? new Float64Array(expected) : undefined;
    this.#firstTwentieth = Math.ceil(expected / 20);

    let ackedBefore = 0;
    const watchdog = setInterval(() => {
      if (this.#acked === ackedBefore)
        this.#finish(new Error(`${expected - this.#acked} of ${expected} never arrived`));
      ackedBefore = this.#acked;
    }, stallMs);
    this.complete = new Promise((resolve, reject) => {
      this.#finish = (outcome) => {
        clearInterval(watchdog);
        if (outcome instanceof Error) reject(outcome);
        else resolve(outcome);
      };
    });
    // A fault can come before anyone waits.
    this.complete.catch(() => {});
  }

  record(body: Buffer, queueIndex: number): Verdict {
    const sequence = readNumber(body, SEQUENCE_AT);
    const slot = (sequence - this.span.first) * this.#copies + (queueIndex % this.#copies);
    const state = this.#states[slot];
    if (body.length !== this.workload.bodyBytes || state === undefined || state === ACKED) {
      const fault = state === ACKED ? "arrived twice" : `of ${body.length} bytes was not expected`;
      this.#finish(new Error(`message ${sequence} ${fault}`));
      return "ack";
    }
    if (this.#refusal && state === UNSEEN && sequence % 10 === 0) {
      this.#states[slot] = REFUSED;
      return this.#refusal;
    }
    this.#states[slot] = ACKED;
    if (this.#latenciesUs) this.#latenciesUs[slot] = nowUs() - readNumber(body, SENT_AT);
    if (++this.#acked === this.#firstTwentieth) this.#firstTwentiethAtUs = nowUs();
    if (this.#acked === this.#states.length) this.#finish(this.#arrivals());
    return "ack";
  }

  #arrivals(): Arrivals {
    const endedAtUs = nowUs();
    const sorted = this.#latenciesUs?.sort();
    return {
      endedAtUs,
      firstTwentiethAtUs: this.#firstTwentiethAtUs,
      latency: sorted && { p50Ms: quantile(sorted, 0.5) / 1000, p99Ms: quantile(sorted, 0.99) / 1000 },
    };
  }
}
