/** Reads the zigzag varints that records are made of. It throws a `RangeError` rather than pass `end`. */
export class VarintCursor {
  bytes: Buffer
  at = 0
  end = 0

  constructor(bytes: Buffer, at: number, end: number) {
    this.bytes = bytes
    this.at = at
    this.end = end
  }

  int(): number {
    const { bytes, end } = this
    let at = this.at
    let zigzag = 0
    for (let shift = 0; shift < 35 && at < end; shift += 7) {
      const byte = bytes[at++] ?? 0
      zigzag |= (byte & 0x7f) << shift
      if (byte < 0x80) {
        this.at = at
        return (zigzag >>> 1) ^ -(zigzag & 1)
      }
    }
    throw new RangeError('a number in it is cut short or too long')
  }

  /** Exact up to 2^53, which as milliseconds is beyond any date. */
  long(): number {
    const { bytes, end } = this
    let at = this.at
    let byte = bytes[at++] ?? 0
    const negative = (byte & 1) === 1
    let magnitude = (byte & 0x7f) >> 1
    for (let scale = 64; byte >= 0x80 && scale <= 2 ** 62; scale *= 128) {
      byte = bytes[at++] ?? 0
      magnitude += (byte & 0x7f) * scale
    }
    if (byte >= 0x80 || at > end) throw new RangeError('a number in it is cut short or too long')
    this.at = at
    return negative ? -magnitude - 1 : magnitude
  }

  /** Moves past a field that starts with its length, and gives that length: -1 for null. */
  skipField(): number {
    const length = this.int()
    if (length < 0) return -1
    if (length > this.end - this.at) throw new RangeError('a field runs past the end of its record')
    this.at += length
    return length
  }
}
