/** The period of the client's one timer, the watchdog. */
export const TICK_MS = 200;

export function ticksIn(milliseconds: number): number {
  return Math.ceil(milliseconds / TICK_MS);
}
