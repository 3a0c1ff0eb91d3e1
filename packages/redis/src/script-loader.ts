import type { NodeConnection } from "./node-connection.js";
import { LinkError, parsePairs, replyCode } from "./replies.js";
import { type Argument, Request } from "./request.js";
import { LIBRARY_PREFIX, type Script } from "./script.js";

const RETRY_FUNCTIONS_MS = 5000;
/** Each release leaves its library behind. One that is deleted while still in use is loaded again. */
const MOST_LIBRARIES = 8;

/**
 * Gets scripts into one connection's Redis, and spells the calls to them. Functions are several times faster, but a
 * Redis that is full refuses to load them and some forbid them. It must still be drained, so scripts stand in.
 */
export class ScriptLoader {
  private functionsRefusedUntil = 0;
  private readonly hashes = new Map<Script, string>();
  private readonly loading = new Map<unknown, Promise<void>>();

  constructor(private readonly connection: NodeConnection) {}

  request(script: Script, keys: readonly string[], args: readonly Argument[]): Request {
    const hash = this.usesFunctions ? undefined : this.hashes.get(script);
    const call = ([hash ?? script.functionName, keys.length] as Argument[]).concat(keys, args);
    return new Request(hash ? "EVALSHA" : "FCALL", call);
  }

  /** Loads what a call failed for want of, or else throws its error on. */
  async recover(script: Script, error: unknown): Promise<void> {
    const message = replyCode(error) ? (error as Error).message : "";
    if (/^(NOPERM|ERR unknown command).*\bfcall\b/i.test(message)) this.refuseFunctions();
    else if (!/^(NOSCRIPT|ERR Function not found)/.test(message)) throw error;
    if (this.usesFunctions) await this.once(script.library, () => this.loadLibrary(script.library));
    if (!this.usesFunctions) await this.once(script, () => this.loadScript(script));
  }

  private get usesFunctions(): boolean {
    return this.functionsRefusedUntil === 0 || performance.now() > this.functionsRefusedUntil;
  }

  private refuseFunctions(): void {
    this.functionsRefusedUntil = performance.now() + RETRY_FUNCTIONS_MS;
  }

  private once(key: unknown, load: () => Promise<void>): Promise<void> {
    return this.loading.getOrInsertComputed(key, () => load().finally(() => this.loading.delete(key)));
  }

  private async loadLibrary({ name, source }: Script["library"]): Promise<void> {
    try {
      await this.connection.call("FUNCTION", ["LOAD", source()]);
    } catch (error) {
      if (error instanceof LinkError) throw error;
      if (!/already exists/.test((error as Error).message)) this.refuseFunctions();
      return;
    }
    await this.deleteOthers(name).catch(() => {});
  }

  private async deleteOthers(kept: string): Promise<void> {
    const libraries = (await this.connection.call("FUNCTION", ["LIST", "LIBRARYNAME", `${LIBRARY_PREFIX}*`])) as [];
    if (libraries.length <= MOST_LIBRARIES) return;
    const others = libraries.map((library) => parsePairs(library).library_name as string).filter((n) => n !== kept);
    await Promise.all(others.map((name) => this.connection.call("FUNCTION", ["DELETE", name])));
  }

  private async loadScript(script: Script): Promise<void> {
    this.hashes.set(script, String(await this.connection.call("SCRIPT", ["LOAD", script.source()])));
  }
}
