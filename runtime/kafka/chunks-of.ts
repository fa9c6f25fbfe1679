import type { StoredRecord } from './contract.ts'
import type { Chunk } from './fetch/contract.ts'
import { encodeBatch } from './produce/encode-batch.ts'
import * as Batch from './records/layout.ts'

/** Packs records that are already decoded, a chunk for each, so that they can take the way that fetched ones take. */
export function chunksOf(records: readonly StoredRecord[]): Chunk[] {
  return records.map((record) => {
    const { topic, partition, offset } = record
    const batch = encodeBatch([record], -1)
    batch.writeBigInt64BE(offset, Batch.BASE_OFFSET)
    const { buffer, byteLength } = new Uint8Array(batch)
    const nextOffset = offset + 1n
    return {
      topic,
      partition,
      buffer,
      byteLength,
      firstOffset: offset,
      nextOffset,
      leaderEpoch: -1,
      endOffset: nextOffset,
      abortedAt: [],
    }
  })
}
