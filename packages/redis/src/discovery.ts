import type { Access, NodeConnection } from "./node-connection.js";
import { Reconnector } from "./reconnector.js";
import { LinkError } from "./replies.js";
import { ticksIn } from "./ticks.js";
import { addressOf, type Endpoint } from "./url.js";
import type { View, ViewQuery } from "./views.js";

const NODES_ASKED = 3;
const IDLE_TICKS = ticksIn(5000);

/** Asks several nodes at once who the primaries are, so that a dead or frozen one delays nothing. */
export class Discovery {
  private peers: readonly Endpoint[] = [];
  private epoch = 0;
  private turn = Math.floor(Math.random() * 1000);
  private readonly reconnectors = new Map<string, Reconnector<NodeConnection>>();
  private isClosed = false;

  constructor(
    private readonly access: Access,
    private readonly query: ViewQuery,
  ) {}

  /** The first view that is healthy and not out of date. Failing that, the newest one to come within `patienceMs`. */
  ask(patienceMs: number, nodes: readonly Endpoint[] = this.nextNodes()): Promise<View> {
    return new Promise((resolve, reject) => {
      let best: View | undefined;
      let failure: unknown;
      let unanswered = nodes.length;
      let isOver = false;
      const finish = (): void => {
        if (isOver) return;
        isOver = true;
        clearTimeout(timer);
        if (!best) {
          reject(failure ?? new LinkError(`Redis at ${nodes.map(addressOf).join(", ")} does not answer`));
          return;
        }
        this.epoch = best.epoch;
        if (best.peers.length > 0) this.peers = best.peers;
        resolve(best);
      };
      const timer = setTimeout(finish, patienceMs);
      for (const node of nodes) {
        this.askOne(node)
          .then((view) => {
            const isGood = view.isHealthy && view.epoch >= this.epoch;
            if (isGood || !best || view.epoch > best.epoch) best = view;
            if (isGood) finish();
          })
          .catch((error: unknown) => {
            if (!(failure instanceof LinkError && failure.refused)) failure = error;
          })
          .finally(() => --unanswered === 0 && finish());
      }
    });
  }

  tick(): void {
    for (const [address, reconnector] of this.reconnectors) {
      reconnector.tick();
      if (reconnector.connection && (reconnector.connection.isBusy || reconnector.connection.silentTicks < IDLE_TICKS))
        continue;
      reconnector.close("is no longer asked");
      this.reconnectors.delete(address);
    }
  }

  close(): void {
    this.isClosed = true;
    for (const reconnector of this.reconnectors.values()) reconnector.close("is no longer asked");
    this.reconnectors.clear();
  }

  private nextNodes(): Endpoint[] {
    // The URL's own hosts stay candidates: their names may resolve to new nodes when all the known ones are gone.
    const known = new Map([...this.access.target.seeds, ...this.peers].map((node) => [addressOf(node), node]));
    const nodes = [...known.values()];
    const count = Math.min(NODES_ASKED, nodes.length);
    return Array.from({ length: count }, () => nodes[this.turn++ % nodes.length] as Endpoint);
  }

  private async askOne(node: Endpoint): Promise<View> {
    const address = addressOf(node);
    if (this.isClosed) throw new LinkError(`Redis at ${address} is no longer asked`);
    const reconnector = this.reconnectors.getOrInsertComputed(
      address,
      () => new Reconnector(node, this.access, async (connection) => connection),
    );
    return this.query(await reconnector.open(), node);
  }
}
