import { BODY_SIZE_BOUNDS } from "@warrenmq/core";
import type { TrafficTotals } from "../statistics/traffic-history.js";
import { type Reading, reading, sum } from "./scrape.js";

const COUNTERS: [count: keyof TrafficTotals["counts"], name: string, help: string][] = [
  ["publish", "global_messages_received", "Messages published"],
  ["publish_confirmable", "global_messages_received_confirm", "Messages published with confirms"],
  ["confirm", "global_messages_confirmed", "Messages confirmed"],
  ["drop_unroutable", "global_messages_unroutable_dropped", "Unroutable messages that were dropped"],
  ["return_unroutable", "global_messages_unroutable_returned", "Unroutable messages that were returned"],
  ["deliver_no_ack", "global_messages_delivered_consume_auto_ack", "Deliveries to AMQP consumers that do not ack"],
  ["get", "global_messages_delivered_get_manual_ack", "Messages taken with basic.get"],
  ["get_no_ack", "global_messages_delivered_get_auto_ack", "Messages taken with basic.get and no-ack"],
  ["get_empty", "global_messages_get_empty", "Times that basic.get found nothing"],
  ["connection_created", "connections_opened", "AMQP connections opened"],
  ["connection_closed", "connections_closed", "AMQP connections closed"],
  ["channel_created", "channels_opened", "AMQP channels opened"],
  ["channel_closed", "channels_closed", "AMQP channels closed"],
  ["queue_declared", "queues_declared", "Queue declarations"],
  ["queue_created", "queues_created", "Queues created"],
  ["queue_deleted", "queues_deleted", "Queues deleted"],
];

function bodySizes({ bodiesBySize, bodyBytes }: TrafficTotals): Reading {
  const name = "rabbitmq_message_size_bytes";
  const upTo = (sizeClass: number): number => sum(bodiesBySize.slice(0, sizeClass + 1), (count) => count);
  const buckets = [...BODY_SIZE_BOUNDS, "+Inf"].map((bound, sizeClass) => ({
    metricName: `${name}_bucket`,
    labels: { le: String(bound) },
    value: upTo(sizeClass),
  }));
  const totals = [
    { metricName: `${name}_sum`, value: bodyBytes },
    { metricName: `${name}_count`, value: upTo(BODY_SIZE_BOUNDS.length) },
  ];
  return { name, help: "Body sizes of published messages", type: "histogram", values: [...buckets, ...totals] };
}

export class TrafficReadings {
  #manualAckDeliveries = 0;

  /** `deliveries` is the queues' own count of every kind. */
  of(totals: TrafficTotals, deliveries: number): Reading[] {
    const { counts } = totals;
    // The SDK counts no deliveries, so these are what is left. The parts are read moments apart, and a counter must not fall.
    const left = deliveries - counts.deliver_no_ack - counts.get - counts.get_no_ack;
    this.#manualAckDeliveries = Math.max(this.#manualAckDeliveries, left);
    return [
      ...COUNTERS.map(([count, name, help]) => reading(`rabbitmq_${name}_total`, help, counts[count])),
      reading(
        "rabbitmq_global_messages_delivered_consume_manual_ack_total",
        "Other deliveries",
        this.#manualAckDeliveries,
      ),
      bodySizes(totals),
    ];
  }
}
