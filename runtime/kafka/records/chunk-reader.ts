import { Buffer } from 'node:buffer'
import { crc32c } from '@node-rs/crc32'
import { messageOf } from '../../../sdk/index.ts'
import { loadCodec, unpack } from './codecs.ts'
import * as Batch from './layout.ts'
import { oldFormat, UnreadableBatchError } from './unreadable.ts'
import { VarintCursor } from './varint-cursor.ts'

/** What a thread needs to decode a chunk. */
export interface ChunkBytes {
  /** Holds whole record batches from its start up to `byteLength`. */
  readonly buffer: ArrayBuffer
  readonly byteLength: number
  /** The first offset wanted. The first batch may begin before it. */
  readonly firstOffset: bigint
  /** Where in `buffer` the batches of aborted transactions start, ascending. Empty under read_uncommitted. */
  readonly abortedAt: readonly number[]
}

/**
 * Loads the codecs that a chunk needs, and gives a reader that stands before its first batch:
 *
 *     while (reader.nextBatch()) while (reader.nextRecord()) use(reader.offset, reader.value)
 */
export async function openChunk(chunk: ChunkBytes): Promise<ChunkReader> {
  const bytes = Buffer.from(chunk.buffer, 0, chunk.byteLength)
  for (let at = 0; at + Batch.RECORDS <= bytes.length; at += Math.max(Batch.batchSize(bytes, at), Batch.RECORDS)) {
    const loading = loadCodec(bytes.readInt16BE(at + Batch.ATTRIBUTES) & Batch.CODEC_MASK)
    if (loading) await loading
  }
  return new ChunkReader(bytes, chunk)
}

/**
 * A cursor over a chunk's records that unpacks one batch at a time, and allocates only what is asked for. Its views last
 * as long as the chunk's buffer. Both steps throw an `UnreadableBatchError` for bytes that they cannot trust.
 */
export class ChunkReader {
  /** The current batch's records, unpacked. The positions below point into it. */
  bytes: Buffer
  keyStart = 0
  /** -1 for a null key. */
  keyLength = -1
  valueStart = 0
  /** -1 for a null value. */
  valueLength = -1
  /** The undecoded header section, for `decodeHeaders`. It is one byte long if there are no headers. */
  headersStart = 0
  headersEnd = 0
  /** The current batch's first offset. */
  baseOffset = 0n
  /** `offset - baseOffset`, for callers that avoid a bigint per record. */
  offsetDelta = 0
  timestamp: number | null = null

  readonly #packed: Buffer
  readonly #chunk: ChunkBytes
  readonly #cursor: VarintCursor
  /** Where `bytes` lies. Asking it for every record would leave compiled code. */
  #memory: ArrayBufferLike
  #base = 0
  #nextBatchAt = 0
  #abortedSeen = 0
  #recordsLeft = 0
  #recordsEnd = 0
  #firstWantedDelta = 0
  #lastDelta = -1
  #baseTimestamp = 0
  #appendTime: number | null = null

  constructor(packed: Buffer, chunk: ChunkBytes) {
    this.bytes = packed
    this.#packed = packed
    this.#memory = chunk.buffer
    this.#chunk = chunk
    this.#cursor = new VarintCursor(packed, 0, 0)
  }

  get offset(): bigint {
    return this.baseOffset + BigInt(this.offsetDelta)
  }

  get key(): Buffer | null {
    return this.keyLength < 0 ? null : Buffer.from(this.#memory, this.#base + this.keyStart, this.keyLength)
  }

  get value(): Buffer | null {
    return this.valueLength < 0 ? null : Buffer.from(this.#memory, this.#base + this.valueStart, this.valueLength)
  }

  /** The offset after the current batch. To go on later, open the chunk again with this as its `firstOffset`. */
  get offsetAfterBatch(): bigint {
    return this.baseOffset + BigInt(this.#lastDelta + 1)
  }

  /** Moves to the next batch that holds data, past control, aborted, empty and unwanted ones. */
  nextBatch(): boolean {
    this.#recordsLeft = 0
    try {
      while (this.#nextBatchAt < this.#packed.length) if (this.#enterBatch(this.#nextBatchAt)) return true
      return false
    } catch (error) {
      throw new UnreadableBatchError(this.baseOffset, messageOf(error))
    }
  }

  /** Moves to the current batch's next wanted record. */
  nextRecord(): boolean {
    try {
      while (this.#recordsLeft > 0) {
        this.#readRecord()
        if (this.offsetDelta >= this.#firstWantedDelta) return true
      }
      return false
    } catch (error) {
      throw new UnreadableBatchError(this.baseOffset, messageOf(error))
    }
  }

  #enterBatch(at: number): boolean {
    const packed = this.#packed
    const end = this.#verifyBatch(at)
    this.#nextBatchAt = end
    this.#lastDelta = packed.readInt32BE(at + Batch.LAST_OFFSET_DELTA)
    const { abortedAt, firstOffset } = this.#chunk
    if (this.#abortedSeen < abortedAt.length && abortedAt[this.#abortedSeen] === at) {
      this.#abortedSeen++
      return false
    }
    const attributes = packed.readInt16BE(at + Batch.ATTRIBUTES)
    const count = packed.readInt32BE(at + Batch.RECORD_COUNT)
    if (count < 0) throw new RangeError('its record count is negative')
    this.#firstWantedDelta = firstOffset > this.baseOffset ? Number(firstOffset - this.baseOffset) : 0
    if (attributes & Batch.CONTROL || count === 0 || this.#firstWantedDelta > this.#lastDelta) return false

    const codec = attributes & Batch.CODEC_MASK
    this.bytes = codec === 0 ? packed : unpack(codec, packed.subarray(at + Batch.RECORDS, end))
    this.#memory = this.bytes.buffer
    this.#base = this.bytes.byteOffset
    this.#cursor.bytes = this.bytes
    this.#cursor.at = codec === 0 ? at + Batch.RECORDS : 0
    this.#recordsEnd = codec === 0 ? end : this.bytes.length
    this.#recordsLeft = count
    this.offsetDelta = -1
    this.#baseTimestamp = readTimestamp(packed, at + Batch.BASE_TIMESTAMP)
    this.#appendTime = attributes & Batch.LOG_APPEND_TIME ? readTimestamp(packed, at + Batch.MAX_TIMESTAMP) : null
    return true
  }

  /** Gives the end of the batch. Skipped batches are checked too, since a flipped bit could be why they are skipped. */
  #verifyBatch(at: number): number {
    const packed = this.#packed
    if (at + Batch.MAGIC >= packed.length) throw new RangeError('it is followed by a batch that is cut short')
    this.baseOffset = packed.readBigInt64BE(at + Batch.BASE_OFFSET)
    const magic = packed.readInt8(at + Batch.MAGIC)
    if (magic !== Batch.CURRENT_MAGIC) throw new RangeError(oldFormat(magic))
    const end = at + Batch.batchSize(packed, at)
    if (end < at + Batch.RECORDS || end > packed.length) throw new RangeError('its length is wrong')
    if (crc32c(packed.subarray(at + Batch.ATTRIBUTES, end)) !== packed.readUInt32BE(at + Batch.CRC)) {
      throw new RangeError('its checksum does not match its bytes')
    }
    return end
  }

  #readRecord(): void {
    const cursor = this.#cursor
    cursor.end = this.#recordsEnd
    const length = cursor.int()
    if (length < 0 || length > cursor.end - cursor.at) throw new RangeError('a record runs past the end of the batch')
    cursor.end = cursor.at + length
    cursor.at++ // The record's attributes are unused.
    const created = this.#baseTimestamp + cursor.long()
    const timestamp = this.#appendTime ?? created
    this.timestamp = timestamp < 0 ? null : timestamp
    const delta = cursor.int()
    if (delta <= this.offsetDelta || delta > this.#lastDelta) throw new RangeError('its offsets are out of order')
    this.offsetDelta = delta
    this.keyLength = cursor.skipField()
    this.keyStart = cursor.at - Math.max(this.keyLength, 0)
    this.valueLength = cursor.skipField()
    this.valueStart = cursor.at - Math.max(this.valueLength, 0)
    this.headersStart = cursor.at
    this.headersEnd = cursor.at = cursor.end
    if (--this.#recordsLeft === 0 && cursor.end !== this.#recordsEnd) {
      throw new RangeError('it holds more records than it declares')
    }
  }
}

function readTimestamp(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * 2 ** 32 + bytes.readUInt32BE(at + 4)
}
