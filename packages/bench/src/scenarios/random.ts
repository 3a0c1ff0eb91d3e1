import { Random } from "@warrenmq/testkit";
import { FLEET, type Workload } from "../workload.js";
import { counted, type Scenario, scenario, spellBytes, windowFor } from "./scenario.js";

const POINTS = 4;
/** More would not pass through a slow subject in one short run. */
const MOST_IN_FLIGHT = 2000;

function draw(random: Random): Workload {
  // As many draws fall between 1 and 10 as between 10 and 100.
  const logUniform = (least: number, most: number): number =>
    Math.round(least * (most / least) ** (random.between(0, 1000) / 1000));
  const bodyBytes = logUniform(100, 2 ** 20);
  const window = windowFor(bodyBytes, MOST_IN_FLIGHT);
  const publishers = logUniform(1, Math.min(64, window));
  const workers = logUniform(1, 64);
  return {
    ...FLEET,
    bodyBytes,
    publishers,
    inFlight: logUniform(1, Math.floor(window / publishers)),
    workers,
    prefetch: random.pick([undefined, logUniform(1, 1000)]),
    queues: logUniform(1, Math.min(16, workers)),
    fsyncMs: random.pick([0, 0, 1, 2, 5]),
  };
}

const describe = ({ publishers, inFlight, workers, prefetch, queues, bodyBytes, fsyncMs }: Workload): string =>
  [
    `${counted(publishers, "publisher")} with ${inFlight} in flight`,
    counted(workers, "worker"),
    prefetch ? `prefetch ${prefetch}` : "default prefetch",
    counted(queues, "queue"),
    spellBytes(bodyBytes),
    ...(fsyncMs ? [`${fsyncMs} ms fsync`] : []),
  ].join(", ");

/** Points between the sweeps, which nobody has tuned for. The same seed gives the same ones. */
export function randomScenarios(seed: string): Scenario[] {
  const random = new Random(seed);
  return Array.from({ length: POINTS }, (_, index) => {
    const workload = draw(random);
    return scenario(`random-${index + 1}`, describe(workload), workload);
  });
}
