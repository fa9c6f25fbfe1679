import { JsonScanner } from '../../sdk/index.ts'

/** Text of four bytes or more, as 32-bit words. Where its length is no multiple of four, the last word overlaps. */
export interface Label {
  readonly length: number
  readonly words: readonly number[]
  readonly lastWord: number
}

export function labelOf(text: string): Label {
  const bytes = Buffer.from(text)
  const words = Array.from({ length: (bytes.length - 1) >> 2 }, (_, index) => bytes.readInt32LE(4 * index))
  return { length: bytes.length, words, lastWord: bytes.readInt32LE(bytes.length - 4) }
}

const NULL_WORD = labelOf('null').lastWord

/** Passes over expected text four bytes at a time. Field names are over half of a payload. */
export class LabelScanner extends JsonScanner {
  constructor(bytes: Buffer, at: number) {
    super(bytes, at, true)
  }

  /** Moves past the label, if it comes next. */
  takeLabel({ length, words, lastWord }: Label): boolean {
    const { at } = this
    if (at + length > this.bytes.length || this.wordAt(at + length - 4) !== lastWord) return false
    for (let index = 0; index < words.length; index++) if (this.wordAt(at + 4 * index) !== words[index]) return false
    this.at += length
    return true
  }

  takeNull(): boolean {
    if (this.at + 4 > this.bytes.length || this.wordAt(this.at) !== NULL_WORD) return false
    this.at += 4
    return true
  }

  takeByte(byte: number): boolean {
    if (this.peek() !== byte) return false
    this.at++
    return true
  }
}
