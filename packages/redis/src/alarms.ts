import type { Logger } from "@warrenmq/base";

/** Something about one primary that holds publishers up, or a queue that was found damaged. It clears by itself once the cause is gone. */
export interface Alarm {
  readonly type: "memory" | "disk" | "replicas" | "unreachable" | "durability" | "queue";
  /** Of the primary. For a queue, its name and vhost. */
  readonly address: string;
  /** Names the cause and the remedy. */
  readonly message: string;
}

export class Alarms {
  private raised: Alarm[] = [];
  private readonly listeners = new Set<(alarms: Alarm[]) => void>();

  constructor(private readonly logger: Logger) {}

  list(): Alarm[] {
    return [...this.raised];
  }

  has(address: string, type?: Alarm["type"]): boolean {
    return this.raised.some((alarm) => matches(alarm, address, type));
  }

  raise(address: string, type: Alarm["type"], message: string): void {
    if (this.has(address, type)) return;
    this.raised.push({ type, address, message });
    this.logger.warn({ alarm: type, address }, message);
    this.announce();
  }

  /** Without a type, clears all of the node's alarms. */
  clear(address: string, type?: Alarm["type"]): void {
    if (!this.has(address, type)) return;
    for (const alarm of this.raised.filter((each) => matches(each, address, type))) {
      this.logger.info({ alarm: alarm.type, address }, `The ${alarm.type} alarm for ${address} has cleared`);
    }
    this.raised = this.raised.filter((alarm) => !matches(alarm, address, type));
    this.announce();
  }

  subscribe(listener: (alarms: Alarm[]) => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  close(): void {
    this.listeners.clear();
    this.raised = [];
  }

  private announce(): void {
    for (const listener of [...this.listeners]) {
      try {
        listener(this.list());
      } catch (error) {
        this.logger.error({ err: error }, "An alarm listener threw");
      }
    }
  }
}

function matches(alarm: Alarm, address: string, type: Alarm["type"] | undefined): boolean {
  return alarm.address === address && (type === undefined || alarm.type === type);
}
