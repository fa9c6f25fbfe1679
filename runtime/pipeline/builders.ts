// Gather the keys and data of many outputs into a few texts and one buffer.

/** A string made with `+` is a tree that keeps all its parts alive. Joining them early lets them die young. */
export const MAX_LOOSE_TEXTS = 128

const LEAST_GROWTH_BYTES = 16 * 1024
/** G6: a buffer is held whole, but only what it holds is counted. */
const LEAST_FILLED_SHARE = 0.6

export class TextBuilder {
  readonly joined: string[] = []
  /** Of the text that is being gathered. */
  length = 0
  #loose: string[] = []

  /** Gives the new length. */
  append(text: string): number {
    this.#loose[this.#loose.length] = text
    return (this.length += text.length)
  }

  /** Starts another text, if this one has at least so many parts. */
  cutAt(parts: number): void {
    if (this.#loose.length < parts) return
    this.joined.push(this.#loose.join(''))
    this.#loose = []
    this.length = 0
  }
}

/** Lays pieces end to end, text as UTF-8. */
export class ByteBuilder {
  /** Where each piece ends. It is complete only after {@link finish}. */
  readonly ends: number[] = []
  #bytes: Buffer
  #length = 0
  #loose: string[] = []

  /** @param room Memory to use for as long as it is enough. */
  constructor(room = new ArrayBuffer(0)) {
    this.#bytes = Buffer.from(room)
  }

  /** Bytes are copied at once. */
  append(piece: string | Uint8Array): void {
    if (typeof piece === 'string') {
      if (this.#loose.length >= MAX_LOOSE_TEXTS) this.#writeLoose()
      this.#loose[this.#loose.length] = piece
    } else {
      if (this.#loose.length > 0) this.#writeLoose()
      this.#makeRoom(piece.length)
      this.#bytes.set(piece, this.#length)
      this.ends.push((this.#length += piece.length))
    }
  }

  /** The view has its buffer to itself. */
  finish(): Uint8Array {
    if (this.#loose.length > 0) this.#writeLoose()
    if (this.#length < LEAST_FILLED_SHARE * this.#bytes.length) this.#resize(this.#length)
    return new Uint8Array(this.#bytes.buffer, 0, this.#length)
  }

  #writeLoose(): void {
    const texts = this.#loose
    const joined = texts.join('')
    this.#loose = []
    if (Buffer.byteLength(joined) === joined.length) {
      this.#makeRoom(joined.length)
      this.#bytes.write(joined, this.#length, 'latin1')
      for (const text of texts) this.ends.push((this.#length += text.length))
      return
    }
    for (const text of texts) {
      this.#makeRoom(Buffer.byteLength(text))
      this.ends.push((this.#length += this.#bytes.write(text, this.#length)))
    }
  }

  #makeRoom(more: number): void {
    const needed = this.#length + more
    if (needed > this.#bytes.length) this.#resize(Math.max(needed, 2 * this.#length, LEAST_GROWTH_BYTES))
  }

  #resize(size: number): void {
    const bytes = Buffer.allocUnsafeSlow(size)
    this.#bytes.copy(bytes, 0, 0, this.#length)
    this.#bytes = bytes
  }
}
