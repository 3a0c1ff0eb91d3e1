import { FLOWS, type Flow, type Stop } from "../flows.js";
import { miscounts, purgeSurvivors, removedFrom } from "./commands.js";
import { CLOCK_SLACK_MS, type Delivery, type Episode, type Evidence, type Message } from "./evidence.js";
import { COMMANDS, type Entry, isDelivery, type JournalEvent, OUTCOMES, readEntries } from "./journal.js";
import { concurrencyBreaches, handlerRuns, rateBreaches } from "./limits.js";

const EXAMPLES_PER_KIND = 5;

export const VIOLATIONS = [
  "lost",
  "stranded",
  "unexpected",
  "enqueuedTwice",
  "outOfOrder",
  "unexplainedRedelivery",
  "deliveredEarly",
  "confirmedBeforeFsync",
  "overRate",
  "overConcurrency",
  "miscounted",
] as const;
export type Violation = (typeof VIOLATIONS)[number];

export interface Findings {
  confirmed: number;
  /** Publishes that ended in an error, or whose publisher was killed first. */
  unconfirmed: number;
  deliveries: number;
  /** Deliveries of a message that a consumer had already acknowledged or rejected. */
  repeats: number;
  readonly violations: Record<Violation, number>;
  readonly examples: string[];
}

/** Compares what publishers were promised with what consumers saw. */
export function check(evidence: Evidence): Findings {
  const checker = new Checker(evidence);
  for (const [number, flow] of FLOWS.entries()) checker.checkFlow(flow, number);
  return checker.findings;
}

class Checker {
  readonly findings: Findings = {
    confirmed: 0,
    unconfirmed: 0,
    deliveries: 0,
    repeats: 0,
    violations: Object.fromEntries(VIOLATIONS.map((kind) => [kind, 0])) as Findings["violations"],
    examples: [],
  };

  constructor(private readonly evidence: Evidence) {}

  checkFlow(flow: Flow, number: number): void {
    const byPublisher = this.readPublishes(number);
    const deliveries = this.readDeliveries(flow, number, byPublisher);
    const messages = [...byPublisher.values()].flat();
    for (const message of messages) this.checkConfirm(flow, message);
    const commands = this.readEvents(number, COMMANDS);
    this.checkCommands(flow, commands, byPublisher);
    for (const [index, stop] of flow.stops.entries()) {
      const purges = commands.filter(({ event }) => event === "removed");
      this.checkArrivals(flow, stop, index, messages, removedFrom(purges, (flow.via?.length ?? 0) + index));
      this.checkLimits(stop, number, messages);
      if (stop.isFifo)
        this.checkFifo(
          stop,
          deliveries.filter((delivery) => delivery.stop === index),
        );
    }
    if (flow.orderingKeys) for (const sent of byPublisher.values()) this.checkKeyOrder(flow.orderingKeys, sent);
  }

  private readPublishes(flow: number): Map<number, Message[]> {
    const byPublisher = new Map<number, Message[]>();
    for (const [actor, journal] of this.evidence.journals) {
      const messages: Message[] = [];
      for (const entry of readEntries(journal, flow)) {
        if (entry.event === "sent") {
          messages[entry.sequence] = { sent: entry, outcome: "unknown", outcomeAt: entry.at, deliveries: [] };
        } else if (OUTCOMES.some((outcome) => outcome === entry.event)) {
          Object.assign(messages[entry.sequence] as Message, { outcome: entry.event, outcomeAt: entry.at });
        }
      }
      byPublisher.set(actor, messages);
    }
    return byPublisher;
  }

  /** Files each delivery with its message, and gives them all in the order of time. */
  private readDeliveries(flow: Flow, number: number, byPublisher: Map<number, Message[]>): Delivery[] {
    const deliveries: Delivery[] = [];
    for (const [consumer, journal] of this.evidence.journals) {
      for (const entry of readEntries(journal, number)) {
        if (isDelivery(entry)) deliveries.push(Object.assign(entry, { consumer }));
      }
    }
    this.findings.deliveries += deliveries.length;
    return deliveries
      .sort((a, b) => a.at - b.at)
      .filter((delivery) => {
        const message = byPublisher.get(delivery.publisher)?.[delivery.sequence];
        if (!message || message.outcome === "refused" || delivery.event === "garbled" || !flow.stops[delivery.stop]) {
          this.report("unexpected", delivery, `${delivery.event}; its publish was ${message?.outcome ?? "never made"}`);
          return false;
        }
        message.deliveries.push(delivery);
        return true;
      });
  }

  private readEvents(flow: number, events: readonly JournalEvent[]): Entry[] {
    return this.evidence.journals
      .values()
      .flatMap((journal) => readEntries(journal, flow))
      .filter(({ event }) => events.includes(event))
      .toArray();
  }

  private checkCommands(flow: Flow, commands: readonly Entry[], byPublisher: Map<number, Message[]>): void {
    for (const detail of miscounts(flow, commands, this.evidence.queues)) this.count("miscounted", 1, detail);
    for (const { entry, detail } of purgeSurvivors(flow, commands, [...byPublisher.values()].flat())) {
      this.report("unexpected", entry, detail);
    }
    for (const cancel of commands.filter(({ event }) => event === "cancelled")) {
      const message = byPublisher.get(cancel.publisher)?.[cancel.sequence];
      if (!message || message.cancelledAt !== undefined) {
        this.report("miscounted", cancel, "was cancelled, though it was not there");
        continue;
      }
      message.cancelledAt = cancel.at;
      // A delivery that was taken back leaves a message that can still be cancelled.
      const delivery = message.deliveries.find(
        ({ at }) => !this.episodesBetween(at, cancel.at).some(takesDeliveriesBack) || at > cancel.at,
      );
      if (delivery) this.report("unexpected", delivery, "was delivered, though cancelled");
    }
  }

  private checkLimits({ arguments: limits = {} }: Stop, flow: number, messages: readonly Message[]): void {
    const { "x-rate-limit": perSecond, "x-max-concurrency": most } = limits;
    if (typeof perSecond === "number") {
      const arrivals = messages.flatMap(({ sent, deliveries }) =>
        deliveries.map((entry) => ({ entry, sentAt: sent.at })),
      );
      arrivals.sort((a, b) => a.entry.at - b.entry.at);
      for (const { entry, from, detail } of rateBreaches(arrivals, perSecond)) {
        const isExcused = this.episodesBetween(from, entry.at).some(({ failedOver }) => failedOver);
        if (!isExcused) this.report("overRate", entry, detail);
      }
    }
    if (typeof most === "number") {
      const runs = [...this.evidence.journals.values()].flatMap((journal) => [
        ...handlerRuns(readEntries(journal, flow)),
      ]);
      for (const { entry, from, detail } of concurrencyBreaches(runs, most)) {
        // A handler runs on when its delivery is taken away.
        if (!this.episodesBetween(from, entry.at).some(takesDeliveriesBack))
          this.report("overConcurrency", entry, detail);
      }
    }
  }

  private checkConfirm(flow: Flow, { sent, outcome, outcomeAt }: Message): void {
    this.findings[outcome === "confirmed" ? "confirmed" : "unconfirmed"]++;
    if (outcome !== "confirmed" || flow.stops.length === 0) return;
    for (const { slowFsync } of this.evidence.episodes) {
      if (slowFsync && sent.at > slowFsync.from && outcomeAt < Math.min(slowFsync.to, sent.at + slowFsync.delayMs)) {
        this.report("confirmedBeforeFsync", sent, `after ${(outcomeAt - sent.at).toFixed(1)} ms`);
      }
    }
  }

  private checkArrivals(flow: Flow, stop: Stop, index: number, messages: readonly Message[], purged: number): void {
    const { left = 0, enqueued = 0 } = this.evidence.queues.get(stop.queue) ?? {};
    const leftBefore = [
      ...(flow.via ?? []),
      ...flow.stops.slice(0, index).filter(({ handling }) => handling === "reject"),
    ]
      .map((earlier) => this.evidence.queues.get(earlier.queue)?.left ?? 0)
      .reduce((sum, count) => sum + count, 0);
    let missing = 0;
    let seen = purged;
    const isReplayed = ({ event }: Delivery): boolean => stop.handling === "replayed" && event === "rejected";
    for (const message of messages) {
      const deliveries = message.deliveries.filter((delivery) => delivery.stop === index);
      const [first] = deliveries;
      if (first || message.cancelledAt !== undefined) seen += 1 + deliveries.filter(isReplayed).length;
      if (first && first.at < message.sent.at + (flow.notBeforeMs ?? 0) - CLOCK_SLACK_MS) {
        this.report("deliveredEarly", first, `after ${(first.at - message.sent.at).toFixed(1)} ms`);
      }
      for (let next = 1; next < deliveries.length; next++) {
        const [earlier, later] = deliveries.slice(next - 1) as [Delivery, Delivery];
        if (deliveries.slice(0, next).some(isReplayed)) break;
        if (earlier.event !== "failed") this.findings.repeats++;
        if (!flow.isBridged) this.checkRepeat(stop, earlier, later);
      }
      const isSettled =
        message.cancelledAt !== undefined ||
        deliveries.some((delivery) => delivery.event !== "failed" && !isReplayed(delivery));
      // What the queues still hold is counted as stranded instead.
      if (message.outcome === "confirmed" && !isSettled && ++missing > left + leftBefore + purged) {
        this.report("lost", message.sent, `never settled in ${stop.queue}, after ${deliveries.length} deliveries`);
      }
    }
    const stranded = left + (index === 0 && flow.via ? leftBefore : 0);
    if (stranded > 0) this.count("stranded", stranded, `${stop.queue} was left with ${stranded}`);
    // Catches a second copy that a failover's redelivered flag would hide.
    if (stranded === 0 && !flow.isBridged && enqueued > seen) {
      this.count(
        "enqueuedTwice",
        enqueued - seen,
        `${stop.queue} took ${enqueued}, and ${seen} different ones came out`,
      );
    }
  }

  private checkRepeat(stop: Stop, earlier: Delivery, later: Delivery): void {
    const episodes = this.episodesBetween(earlier.at, later.at);
    if (!stop.isArchive && episodes.some((episode) => episode.failedOver)) return;
    const detail = `in ${stop.queue}, to consumer ${earlier.consumer} and ${Math.round(later.at - earlier.at)} ms later to ${later.consumer}`;
    if (!later.redelivered || stop.isArchive) this.report("enqueuedTwice", later, detail);
    else if (earlier.event !== "failed" && !episodes.some((episode) => episode.victims.includes(earlier.consumer))) {
      this.report("unexplainedRedelivery", later, detail);
    }
  }

  /** Each consumer must get each publisher's fresh messages in order. */
  private checkFifo(stop: Stop, deliveries: readonly Delivery[]): void {
    const latest = new Map<number, Delivery>();
    for (const delivery of deliveries) {
      if (delivery.redelivered && !stop.isArchive) continue;
      const pair = delivery.consumer * 2 ** 20 + delivery.publisher;
      const before = latest.get(pair);
      latest.set(pair, delivery);
      if (!before || before.sequence <= delivery.sequence) continue;
      // A batch that a failover undid is published again, after some of it may have been delivered.
      // And a server hands back, unflagged, what it had not yet passed to a client that is gone.
      if (!stop.isArchive && this.episodesBetween(before.at, delivery.at).some(takesDeliveriesBack)) continue;
      this.report("outOfOrder", delivery, `in ${stop.queue}, after number ${before.sequence}`);
    }
  }

  /** No message may be delivered before the one ahead of it, with the same key, has been acknowledged. */
  private checkKeyOrder(keys: number, messages: readonly Message[]): void {
    for (const [sequence, { deliveries }] of messages.entries()) {
      const ahead = messages[sequence - keys];
      const [first] = deliveries;
      if (!first || ahead?.outcome !== "confirmed") continue;
      if (!ahead.deliveries.some(({ event, at }) => event === "acked" && at <= first.at)) {
        this.report("outOfOrder", first, "before the one ahead of it was acknowledged");
      }
    }
  }

  private episodesBetween(from: number, to: number): Episode[] {
    return this.evidence.episodes.filter((episode) => episode.from <= to && episode.to >= from);
  }

  private report(kind: Violation, { flow, publisher, sequence, at }: Entry, detail: string): void {
    if (this.findings.violations[kind] >= EXAMPLES_PER_KIND) {
      this.findings.violations[kind]++;
      return;
    }
    const index = this.evidence.episodes.findLastIndex((episode) => episode.from <= at);
    const episode = this.evidence.episodes[index];
    const when = episode
      ? `${Math.round(at - episode.from)} ms into fault ${index + 1}, ${episode.name}`
      : "before any fault";
    this.count(kind, 1, `${FLOWS[flow]?.name} ${publisher}/${sequence} ${detail} (${when})`);
  }

  private count(kind: Violation, amount: number, example: string): void {
    this.findings.violations[kind] += amount;
    this.findings.examples.push(`${kind}: ${example}`);
  }
}

function takesDeliveriesBack({ failedOver, victims }: Episode): boolean {
  return failedOver || victims.length > 0;
}
