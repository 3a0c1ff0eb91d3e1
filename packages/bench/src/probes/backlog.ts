// What a deep backlog costs, against a second Warren that is measured in turn and never has one.

import type { Span } from "../load/tally.js";
import { spell } from "../numbers.js";
import { median } from "../statistics.js";
import type { Trial } from "../trial.js";
import { BULK } from "../workload.js";
import { type Figure, figure, inTrial, type Probe, type ProbeOptions, redisFigure } from "./probe.js";

/** The tally times the arrival of the first twentieth. */
const SLICES = 20;

async function publishRate(trial: Trial, span: Span): Promise<number> {
  const { startedAtUs, endedAtUs } = await trial.sender.call("send", span);
  return (span.count * 1e6) / (endedAtUs - startedAtUs);
}

/** Drains the span, and gives the rate over its first `slice` messages: all of them, or a twentieth. */
async function drainRate(trial: Trial, span: Span, slice: number): Promise<number> {
  await trial.receiver.call("expect", span);
  const startedAtUs = await trial.receiver.call("consume");
  const { firstTwentiethAtUs, endedAtUs } = await trial.receiver.call("arrivals");
  await trial.receiver.call("cancel");
  return (slice * 1e6) / ((span.count === slice ? endedAtUs : firstTwentiethAtUs) - startedAtUs);
}

async function fillAndDrain(trial: Trial, count: number): Promise<{ publish: number; drain: number }> {
  const span = trial.span(count);
  return { publish: await publishRate(trial, span), drain: await drainRate(trial, span, count) };
}

function measure(options: ProbeOptions): Promise<Figure[]> {
  const { scale, repeats } = options;
  const slice = Math.ceil((10_000_000 * scale) / SLICES);
  return inTrial(options, "sdk", BULK, (shallow) =>
    inTrial(options, "sdk", BULK, async (deep, broker) => {
      for (const trial of [shallow, deep]) await fillAndDrain(trial, slice);
      const emptyBytes = await redisFigure(broker, "used_memory");
      const backlog = deep.span(slice * SLICES);
      const publishRatios: number[] = [];
      const shallowDrainRates: number[] = [];
      for (let at = 0; at < SLICES; at++) {
        const deepRate = await publishRate(deep, { first: backlog.first + at * slice, count: slice });
        if (at < SLICES - repeats) continue;
        const { publish, drain } = await fillAndDrain(shallow, slice);
        publishRatios.push(deepRate / publish);
        shallowDrainRates.push(drain);
      }
      const bytesEach = ((await redisFigure(broker, "used_memory")) - emptyBytes) / backlog.count;
      const drainRatio = (await drainRate(deep, backlog, slice)) / median(shallowDrainRates);
      const depth = `a backlog of ${spell(backlog.count)}`;
      return [
        figure(`Publish rate at ${depth}, against an empty queue's`, median(publishRatios), "×"),
        figure(`Drain rate at ${depth}, against one of ${spell(slice)}`, drainRatio, "×"),
        figure(`Redis memory for each 100 B message in ${depth}`, bytesEach, "B"),
      ];
    }),
  );
}

export const BACKLOG_PROBE: Probe = {
  name: "backlog",
  title: "Rates and memory at a deep backlog",
  subject: "sdk",
  measure,
};
