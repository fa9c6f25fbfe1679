// How big compressed bytes will get, told from their framing, so that no memory is spent on finding out.

/** The size that a raw snappy block declares. */
export function snappySize(block: Buffer): number {
  let size = 0
  for (let at = 0; at < 5; at++) {
    const byte = block.readUInt8(at)
    size += (byte & 0x7f) * 128 ** at
    if (byte < 0x80) return size
  }
  throw new RangeError('the declared size is too long')
}

const LZ4_MAGIC = 0x184d2204
const LZ4_BLOCK_CHECKSUMS = 0x10
const LZ4_CONTENT_SIZE = 0x08
const LZ4_CONTENT_CHECKSUM = 0x04
const LZ4_DICTIONARY = 0x01
/** No byte of an LZ4 block stands for more bytes than this. */
const LZ4_BEST_RATIO = 255

/** Whether one LZ4 frame unpacks to at most `limit` bytes. */
export function lz4Fits(frame: Buffer, limit: number): boolean {
  if (frame.readUInt32LE(0) !== LZ4_MAGIC) throw new RangeError('the frame has no LZ4 header')
  const flags = frame.readUInt8(4)
  const mayExceed = frame.length * LZ4_BEST_RATIO > limit
  let at = 7 + (flags & LZ4_CONTENT_SIZE ? 8 : 0) + (flags & LZ4_DICTIONARY ? 4 : 0)
  let size = 0
  for (let header = frame.readUInt32LE(at); header !== 0; header = frame.readUInt32LE(at)) {
    const length = header & 0x7fffffff
    const stored = header !== length
    at += 4
    if (mayExceed) size += stored ? length : lz4BlockSize(frame.subarray(at, at + length))
    if (size > limit) return false
    at += length + (flags & LZ4_BLOCK_CHECKSUMS ? 4 : 0)
  }
  if (at + (flags & LZ4_CONTENT_CHECKSUM ? 8 : 4) !== frame.length) throw new RangeError('the frame ends wrongly')
  return true
}

function lz4BlockSize(block: Buffer): number {
  let at = 0
  let size = 0
  const extended = (nibble: number): number => {
    let length = nibble
    for (let more = nibble === 15; more; more = block[at++] === 255) length += block[at] ?? 0
    return length
  }
  while (at < block.length) {
    const token = block[at++] ?? 0
    const literals = extended(token >> 4)
    size += literals
    at += literals + 2
    if (at <= block.length) size += extended(token & 15) + 4
  }
  return size
}

const ZSTD_MAGIC = 0xfd2fb528
const ZSTD_MAX_BLOCK = 128 * 1024
const ZSTD_REPEATED_BYTE = 1
const ZSTD_COMPRESSED = 2

/** The most that zstd frames can unpack to. Java's producer declares no size, so this counts blocks. */
export function zstdBound(frames: Buffer): number {
  let bound = 0
  for (let at = 0; at < frames.length;) {
    if (frames.readUInt32LE(at) !== ZSTD_MAGIC) throw new RangeError('a frame has no zstd header')
    const flags = frames.readUInt8(at + 4)
    const windowOrSizeByte = (flags & 0x20) === 0 || flags >> 6 === 0 ? 1 : 0
    const dictionaryBytes = (1 << (flags & 3)) >> 1
    const sizeBytes = (1 << (flags >> 6)) & ~1
    at += 5 + windowOrSizeByte + dictionaryBytes + sizeBytes
    for (let last = false; !last;) {
      const header = frames.readUIntLE(at, 3)
      const type = (header >> 1) & 3
      last = (header & 1) === 1
      bound += type === ZSTD_COMPRESSED ? ZSTD_MAX_BLOCK : header >> 3
      at += 3 + (type === ZSTD_REPEATED_BYTE ? 1 : header >> 3)
    }
    if (flags & 0x04) at += 4
  }
  return bound
}
