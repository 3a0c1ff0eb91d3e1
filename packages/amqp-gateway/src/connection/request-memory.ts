import { AmqpError } from "@warrenmq/wire";
import type { GatewayLimits } from "../limits.js";

/** What a waiting request is taken to cost beyond its content. */
export const REQUEST_OVERHEAD_BYTES = 512;
/** What a connection may have pending even when the gateway as a whole is over its limit, so that none starves. */
const GUARANTEED_BYTES = 64 * 1024;

/** Shared by a gateway's connections. */
export interface TotalRequestMemory {
  pendingBytes: number;
}

/** Counts the memory that one client's requests take up. */
export class RequestMemory {
  /** While true, the socket must not be read. */
  full: boolean = false;
  private pendingBytes: number = 0;
  private unfinishedBytes: number = 0;

  constructor(
    private readonly limits: GatewayLimits,
    private readonly total: TotalRequestMemory,
    private readonly onChange: () => void,
  ) {}

  /** For work that ends without the client's help, so that it is safe to stop reading until it has. */
  addPending(bytes: number): void {
    this.pendingBytes += bytes;
    this.total.pendingBytes += bytes;
    if (this.full || this.pendingBytes <= this.allowance) return;
    this.full = true;
    this.onChange();
  }

  removePending(bytes: number): void {
    this.pendingBytes -= bytes;
    this.total.pendingBytes -= bytes;
    if (!this.full || this.pendingBytes > this.allowance / 2) return;
    this.full = false;
    this.onChange();
  }

  /** For memory that only more input can free. Not reading would never help, so too much of it is an error. */
  addUnfinished(bytes: number): void {
    const limit = this.limits.maxUnfinishedBytes;
    if (this.unfinishedBytes + bytes > limit) {
      throw new AmqpError("RESOURCE_ERROR", `uncommitted and half-sent messages exceed the limit of ${limit} bytes`);
    }
    this.unfinishedBytes += bytes;
  }

  removeUnfinished(bytes: number): void {
    this.unfinishedBytes -= bytes;
  }

  private get allowance(): number {
    const { maxPendingBytes, maxTotalPendingBytes } = this.limits;
    if (this.total.pendingBytes <= maxTotalPendingBytes) return maxPendingBytes;
    return Math.min(maxPendingBytes, GUARANTEED_BYTES);
  }
}
