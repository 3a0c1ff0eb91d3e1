import { type Admin, type ChannelRow, type ConnectionRow, MESSAGE_COUNTS } from "@warrenmq/admin";
import type { Logger } from "@warrenmq/base";
import { type Figures, measure, type SampleQuery } from "./figures.js";
import { Sampler } from "./sampler.js";
import { Tracks } from "./tracks.js";

const SAMPLE_INTERVAL_PER_ROW_MS = 20;
const BYTE_COUNTS = ["recv_oct", "send_oct"] as const;

const bytesOf = (row: ConnectionRow): Figures => BYTE_COUNTS.map((name) => row[name] ?? 0);
const countNamesOf = (row: ChannelRow) => MESSAGE_COUNTS.filter((name) => row.message_stats?.[name] !== undefined);
const countsOf = (row: ChannelRow): Figures => countNamesOf(row).map((name) => row.message_stats?.[name] ?? 0);

type Clients = [ConnectionRow[], ChannelRow[]];

/** Gives the totals that connections and channels report a rate. */
export class ClientHistory extends Sampler<Clients> {
  readonly #connections = new Tracks();
  readonly #channels = new Tracks();
  #owners = new Map<string, Pick<ChannelRow, "user" | "node">>();
  protected intervalMs = 0;

  constructor(
    private readonly admin: Admin,
    logger: Logger,
  ) {
    super(logger);
  }

  /** An SDK connection counts no bytes. */
  bytesOf(row: ConnectionRow, asked: SampleQuery): object {
    if (row.recv_oct === undefined) return {};
    return measure([this.#connections.of(row.name, bytesOf(row))], { names: BYTE_COUNTS, kind: "data_rates" }, asked);
  }

  messagesOf(row: ChannelRow, asked: SampleQuery): object {
    return measure(
      [this.#channels.of(row.name, countsOf(row))],
      { names: countNamesOf(row), kind: "msg_rates" },
      asked,
    );
  }

  /** As of the latest read, so that listing consumers need not wait for every process. */
  ownerOf(channel: string): { user: string; node: string } {
    const { user = "", node = "" } = this.#owners.get(channel) ?? {};
    return { user, node };
  }

  protected async take(): Promise<Clients> {
    const [connections, channels] = await Promise.all([
      this.admin.clients.connections(),
      this.admin.clients.channels(),
    ]);
    this.#owners = new Map(channels.map(({ name, user, node }) => [name, { user, node }]));
    this.intervalMs = (connections.length + channels.length) * SAMPLE_INTERVAL_PER_ROW_MS;
    return [connections, channels];
  }

  protected async record([connections, channels]: Clients): Promise<void> {
    const nowMs = Date.now();
    await this.#connections.record(
      connections.values().map((row) => [row.name, bytesOf(row)] as const),
      nowMs,
    );
    await this.#channels.record(
      channels.values().map((row) => [row.name, countsOf(row)] as const),
      nowMs,
    );
  }
}
