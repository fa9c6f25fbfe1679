const SMALLEST_POOLED = 16 * 1024
const IDLE_MS = 5000

/** Rounds up to one of four sizes per power of two, so that at most a fifth of a buffer is spare. */
function sizeClass(bytes: number): number {
  const step = 2 ** (29 - Math.clz32(bytes))
  return Math.ceil(bytes / step) * step
}

/**
 * Keeps big buffers for reuse, since fresh ones cost page faults and garbage collections. It holds a bounded number of
 * bytes, and none once it has been idle for a while.
 */
export class BufferPool {
  readonly #maxBytes: number
  /** By size. The size that was given longest ago is first. */
  readonly #free = new Map<number, ArrayBuffer[]>()
  #bytes = 0
  #idle: NodeJS.Timeout | undefined

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  /** A buffer of at least this size that shares its memory with nothing. It is not zeroed. */
  take(bytes: number): ArrayBuffer {
    if (bytes < SMALLEST_POOLED) return Buffer.allocUnsafeSlow(bytes).buffer
    const size = sizeClass(bytes)
    const kept = this.#free.get(size)?.pop()
    if (!kept) return Buffer.allocUnsafeSlow(size).buffer
    this.#bytes -= size
    return kept
  }

  /** The caller must hold no view of the buffer afterwards. */
  give(buffer: ArrayBufferLike): void {
    const size = buffer.byteLength
    if (size < SMALLEST_POOLED || size > this.#maxBytes || size !== sizeClass(size)) return
    if (!(buffer instanceof ArrayBuffer) || this.#free.get(size)?.includes(buffer)) return
    this.#shrinkTo(this.#maxBytes - size)
    const sameSize = this.#free.get(size) ?? []
    sameSize.push(buffer)
    this.#free.delete(size)
    this.#free.set(size, sameSize)
    this.#bytes += size
    this.#idle = this.#idle?.refresh() ?? setTimeout(() => this.#shrinkTo(0), IDLE_MS).unref()
  }

  /** Sizes that are no longer in use go first. */
  #shrinkTo(bytes: number): void {
    if (this.#bytes <= bytes) return
    for (const [size, sameSize] of this.#free) {
      while (this.#bytes > bytes && sameSize.pop()) this.#bytes -= size
    }
  }
}

/** Shared by every connection and fetcher of this thread. */
export const buffers = new BufferPool(24 * 1024 * 1024)
