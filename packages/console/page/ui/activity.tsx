import type { JSX } from "preact";
import type * as Api from "../../src/contract.js";
import { count, rate } from "../format.js";
import { Chart, type Line } from "./chart.js";

/** Asks for the samples that the charts draw. */
export const WITH_HISTORY = "lengths_age=300&lengths_incr=2&msg_rates_age=300&msg_rates_incr=2";

const GREEN = "#14a38b";
const BLUE = "#4f86f0";
const AMBER = "#dd9a1f";
const RED = "#e5566d";

const oldestFirst = ({ samples = [] }: Api.Details) => samples.toReversed();
const timesOf = (details: Api.Details): number[] => oldestFirst(details).map(({ timestamp }) => timestamp / 1000);

function level(label: string, colour: string, current: number, details: Api.Details): Line {
  return { label, colour, current, values: oldestFirst(details).map(({ sample }) => sample) };
}

function slope(label: string, colour: string, details: Api.Details): Line {
  const values = oldestFirst(details).flatMap(({ sample, timestamp }, index, all) => {
    const previous = all[index - 1];
    return previous ? ((sample - previous.sample) * 1000) / (timestamp - previous.timestamp) : [];
  });
  return { label, colour, current: details.rate, values };
}

export function Activity({ flow, backlog }: { flow: Api.MessageStats; backlog: Api.Backlog }): JSX.Element {
  return (
    <div class="columns">
      <Chart
        title="Message rates"
        format={rate}
        times={timesOf(flow.publish_details).slice(1)}
        lines={[
          slope("In", GREEN, flow.publish_details),
          slope("Acked", BLUE, flow.ack_details),
          slope("Redelivered", AMBER, flow.redeliver_details),
          slope("Dead", RED, flow.dead_letter_details),
        ]}
      />
      <Chart
        title="Backlog"
        format={count}
        times={timesOf(backlog.messages_ready_details)}
        lines={[
          level("Ready", GREEN, backlog.messages_ready, backlog.messages_ready_details),
          level("Unacked", BLUE, backlog.messages_unacknowledged, backlog.messages_unacknowledged_details),
          level("Delayed", AMBER, backlog.messages_delayed, backlog.messages_delayed_details),
        ]}
      />
    </div>
  );
}
