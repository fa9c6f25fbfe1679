import { messageOf } from '../../../sdk/index.ts'
import { lz4Fits, snappySize, zstdBound } from './unpacked-size.ts'

/** The most that one record batch may unpack to. */
export const MAX_UNPACKED_BYTES = 128 * 1024 * 1024

/** Gives `null` rather than pass the limit. */
type Unpack = (packed: Buffer) => Buffer | null

interface Codec {
  readonly name: string
  readonly load: () => Promise<Unpack>
  unpack?: Unpack
}

/** By their number in a batch's attributes. */
const CODECS: readonly (Codec | undefined)[] = [
  undefined,
  { name: 'gzip', load: loadGzip },
  { name: 'snappy', load: loadSnappy },
  { name: 'lz4', load: loadLz4 },
  { name: 'zstd', load: loadZstd },
]

/** Gives a promise only if there is something to load. */
export function loadCodec(id: number): Promise<unknown> | undefined {
  const codec = CODECS[id]
  if (codec === undefined || codec.unpack) return undefined
  return codec.load().then((loaded) => (codec.unpack = loaded))
}

export function unpack(id: number, packed: Buffer): Buffer {
  const codec = CODECS[id]
  if (!codec?.unpack) throw new RangeError(`it is compressed with the unknown codec ${id}`)
  let unpacked: Buffer | null
  try {
    unpacked = codec.unpack(packed)
  } catch (error) {
    const cutShort = (error as NodeJS.ErrnoException).code?.startsWith('ERR_') === true
    const reason = cutShort ? 'it is cut short' : messageOf(error)
    throw new RangeError(`its ${codec.name} data is corrupt: ${reason}`, { cause: error })
  }
  if (unpacked) return unpacked
  throw new RangeError(`its ${codec.name} data unpacks to more than the limit of ${MAX_UNPACKED_BYTES >> 20} MiB`)
}

async function loadGzip(): Promise<Unpack> {
  const { gunzipSync } = await import('node:zlib')
  return (packed) => {
    // The trailer states the size. It may lie, so it only sizes the output, within what deflate can reach.
    const stated = packed.readUInt32LE(packed.length - 4)
    const chunkSize = Math.max(1024, Math.min(stated + 1, packed.length * 1032, 8 * 1024 * 1024))
    try {
      return gunzipSync(packed, { chunkSize, maxOutputLength: MAX_UNPACKED_BYTES })
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE') return null
      throw error
    }
  }
}

const XERIAL_MAGIC = Buffer.from('\x82SNAPPY\0', 'latin1')
const XERIAL_HEADER_BYTES = 16

/** Java frames snappy blocks in xerial's format; librdkafka writes one bare block. */
function snappyBlocks(packed: Buffer): Buffer[] {
  const isHeader = (at: number): boolean => XERIAL_MAGIC.equals(packed.subarray(at, at + XERIAL_MAGIC.length))
  if (!isHeader(0)) return [packed]
  const blocks: Buffer[] = []
  for (let at = XERIAL_HEADER_BYTES; at < packed.length;) {
    const end = at + 4 + packed.readUInt32BE(at)
    if (end > packed.length) throw new RangeError('a block is cut short')
    blocks.push(packed.subarray(at + 4, end))
    at = isHeader(end) ? end + XERIAL_HEADER_BYTES : end
  }
  return blocks
}

async function loadSnappy(): Promise<Unpack> {
  const { uncompressSync } = await import('snappy')
  return (packed) => {
    const blocks = snappyBlocks(packed)
    const size = blocks.reduce((sum, block) => sum + snappySize(block), 0)
    if (size > MAX_UNPACKED_BYTES) return null
    const parts = blocks.map((block) => uncompressSync(block) as Buffer)
    return parts.length === 1 && parts[0] ? parts[0] : Buffer.concat(parts, size)
  }
}

async function loadLz4(): Promise<Unpack> {
  const { decompressFrameSync } = await import('lz4-napi')
  return (packed) => (lz4Fits(packed, MAX_UNPACKED_BYTES) ? decompressFrameSync(packed) : null)
}

async function loadZstd(): Promise<Unpack> {
  const { ZSTDDecoder } = await import('zstddec/stream')
  const decoder = new ZSTDDecoder()
  await decoder.init()
  return (packed) => {
    // Given a capacity, the decoder makes one bounded call. Its streaming loop never ends on some corrupt input.
    const bound = zstdBound(packed)
    const unpacked = decoder.decode(packed, Math.min(bound + 1, MAX_UNPACKED_BYTES))
    if (unpacked.length > 0) return Buffer.from(unpacked.buffer, unpacked.byteOffset, unpacked.length)
    if (bound > MAX_UNPACKED_BYTES) return null
    throw new RangeError('the decoder rejects it')
  }
}
