// Memory for large bodies on their way to or from Redis, which is used again: fresh memory for each would start a full
// garbage collection every few megabytes. What is spare is held weakly, so an idle process keeps none.

/** Up to this size, fresh memory is as cheap. */
export const LARGEST_UNPOOLED_BYTES = 6 * 1024;
const SIZE_STEP_BYTES = 4 * 1024;
const MOST_SPARE_OF_A_SIZE = 512;

const lent = new WeakSet<ArrayBufferLike>();
const spareBySize = new Map<number, WeakRef<ArrayBufferLike>[]>();

/** As `Buffer.allocUnsafe`. It need not be given back. */
export function borrowMemory(length: number): Buffer {
  if (length <= LARGEST_UNPOOLED_BYTES) return Buffer.allocUnsafe(length);
  const size = Math.ceil(length / SIZE_STEP_BYTES) * SIZE_STEP_BYTES;
  const spare = spareBySize.get(size);
  let memory: ArrayBufferLike | undefined;
  while (!memory && spare?.length) memory = spare.pop()?.deref();
  memory ??= Buffer.allocUnsafeSlow(size).buffer;
  lent.add(memory);
  return Buffer.from(memory, 0, length);
}

/** Takes back the borrowed memory that `bytes` is part of, which nothing may read after this. Ignores any other. */
export function giveBackMemory({ buffer }: Buffer): void {
  if (!lent.delete(buffer)) return;
  const spare = spareBySize.get(buffer.byteLength) ?? [];
  spareBySize.set(buffer.byteLength, spare);
  if (spare.length < MOST_SPARE_OF_A_SIZE) spare.push(new WeakRef(buffer));
}

/** Frees the memory of `bytes` now, if they are all of it, instead of at the next collection. They become empty. */
export function freeMemory(bytes: Buffer): void {
  if (bytes.length === bytes.buffer.byteLength) (bytes.buffer as ArrayBuffer).transfer(0);
}
