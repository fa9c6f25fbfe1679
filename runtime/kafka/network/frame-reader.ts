import { buffers } from './buffer-pool.ts'

/** Every connection reads into this between frames. Each read is taken out of it before the next can happen. */
const scratch = Buffer.allocUnsafeSlow(32 * 1024)

export interface FrameListener {
  /** Whether a frame of this size is believable. If not, the reader stops for good. */
  readonly accepts: (size: number) => boolean
  /** The frame is the listener's. Its buffer may go back to `buffers`. */
  readonly onFrame: (frame: Buffer) => void
}

/**
 * Cuts a socket's bytes into length-prefixed frames, as its `onread` option. The socket reads a big frame straight into
 * that frame's buffer, where kafkajs would collect chunks and join them.
 */
export class FrameReader {
  /** Grows with every read, so a slow reply can be told from a silent broker. */
  bytesRead = 0

  readonly #listener: FrameListener
  #sizeBytes = 0
  #size = 0
  #frame: Buffer | null = null
  #filled = 0
  #stopped = false

  constructor(listener: FrameListener) {
    this.#listener = listener
  }

  /** Where the next read should go. */
  readonly buffer = (): Buffer => this.#frame?.subarray(this.#filled) ?? scratch

  readonly callback = (length: number, target: Uint8Array): boolean => {
    this.bytesRead += length
    if (target === scratch) this.#takeFromScratch(length)
    else this.#advance(length)
    return true
  }

  #takeFromScratch(length: number): void {
    for (let at = 0; at < length && !this.#stopped;) {
      if (this.#frame) {
        const copied = scratch.copy(this.#frame, this.#filled, at, length)
        at += copied
        this.#advance(copied)
      } else {
        this.#size = (this.#size << 8) | scratch.readUInt8(at++)
        if (++this.#sizeBytes === 4) this.#startFrame()
      }
    }
  }

  #startFrame(): void {
    this.#stopped = !this.#listener.accepts(this.#size)
    if (!this.#stopped) this.#frame = Buffer.from(buffers.take(this.#size), 0, this.#size)
    this.#sizeBytes = this.#filled = 0
  }

  #advance(length: number): void {
    const frame = this.#frame
    this.#filled += length
    if (frame?.length !== this.#filled) return
    this.#frame = null
    this.#listener.onFrame(frame)
  }
}
