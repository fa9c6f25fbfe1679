import { crc32c } from '@node-rs/crc32'
import { encodeBatch } from '../../../runtime/kafka/produce/encode-batch.ts'
import { decodeHeaders, openChunk, type ChunkBytes } from '../../../runtime/kafka/records/index.ts'

export const [GZIP, SNAPPY, LZ4, ZSTD, TRANSACTIONAL, CONTROL] = [1, 2, 3, 4, 0x10, 0x20]

export interface BatchShape {
  offset?: bigint
  attributes?: number
  producer?: bigint
  /** Replaces the bytes of the records. */
  pack?: (records: Buffer) => Buffer
}

export function batch(records: Parameters<typeof encodeBatch>[0], shape: BatchShape = {}) {
  const { offset = 0n, attributes = 0, producer = -1n, pack = (bytes) => bytes } = shape
  const plain = encodeBatch(records, 0)
  const bytes = Buffer.concat([plain.subarray(0, 61), pack(plain.subarray(61))])
  bytes.writeBigInt64BE(offset, 0)
  bytes.writeInt32BE(bytes.length - 12, 8)
  bytes.writeInt16BE(attributes, 21)
  bytes.writeBigInt64BE(producer, 43)
  return sealed(bytes)
}

/** Makes the checksum fit whatever the batch now holds. */
export function sealed(bytes: Buffer) {
  bytes.writeUInt32BE(crc32c(bytes.subarray(21)), 17)
  return bytes
}

export function chunkOf(bytes: Buffer, firstOffset = 0n): ChunkBytes {
  return { buffer: new Uint8Array(bytes).buffer, byteLength: bytes.length, firstOffset, abortedAt: [] }
}

export async function decode(chunk: ChunkBytes) {
  const reader = await openChunk(chunk)
  const records = []
  while (reader.nextBatch()) {
    while (reader.nextRecord()) {
      const { offset, timestamp, key, value } = reader
      const headers = decodeHeaders(reader.bytes, reader.headersStart, reader.headersEnd)
      records.push({ offset, timestamp, key, value, headers })
    }
  }
  return records
}

export const plain = (...values: string[]) => values.map((value) => ({ key: null, value: Buffer.from(value) }))
