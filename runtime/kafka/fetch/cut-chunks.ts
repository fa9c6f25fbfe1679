import { FatalError } from '../../../sdk/index.ts'
import { buffers } from '../network/buffer-pool.ts'
import { partitionName } from '../partitions.ts'
import type { AbortedTransaction, FetchedPartition } from '../protocol/fetch-call.ts'
import * as Batch from '../records/layout.ts'
import { oldFormat, UnreadableBatchError } from '../records/unreadable.ts'
import type { Chunk } from './contract.ts'

const CHUNK_BYTES = 1024 * 1024
/**
 * G6: a megabyte of compressed batches can hold a hundred thousand records, and a thread holds a whole chunk's. `Intake`
 * keeps a job of several chunks to about as many.
 */
const CHUNK_RECORDS = 2000

/**
 * Copies a partition's share of a fetch reply into chunks, looking at batch headers only. A last batch that the broker
 * cut short is left for the next fetch.
 */
export function* cutChunks(fetched: FetchedPartition, wanted: bigint, chunkBytes = CHUNK_BYTES): Generator<Chunk> {
  const { topic, partition, endOffset, records } = fetched
  const aborts = fetched.aborted.length > 0 ? new AbortTracker(fetched.aborted) : null
  let firstOffset = wanted
  for (let start = 0; ;) {
    const abortedAt: number[] = []
    let end = start
    let lastBatch = start
    let recordCount = 0
    for (let size = sizeAt(records, end); size > 0; size = sizeAt(records, end)) {
      recordCount += records.readInt32BE(end + Batch.RECORD_COUNT)
      if (end > start && (end + size - start > chunkBytes || recordCount > CHUNK_RECORDS)) break
      if (aborts?.isAborted(records, end)) abortedAt.push(end - start)
      lastBatch = end
      end += size
    }
    if (end === start) {
      refuseIfUnreadable(fetched, start)
      return
    }
    const nextOffset = Batch.offsetAfter(records, lastBatch)
    if (nextOffset > firstOffset) {
      const buffer = buffers.take(end - start)
      records.copy(new Uint8Array(buffer), 0, start, end)
      const leaderEpoch = records.readInt32BE(lastBatch + Batch.LEADER_EPOCH)
      const byteLength = end - start
      yield { topic, partition, buffer, byteLength, firstOffset, nextOffset, leaderEpoch, endOffset, abortedAt }
      firstOffset = nextOffset
    }
    start = end
  }
}

/** The size of the batch here, or 0 unless it is whole and in the current format. */
function sizeAt(records: Buffer, at: number): number {
  if (at + Batch.RECORDS > records.length || records[at + Batch.MAGIC] !== Batch.CURRENT_MAGIC) return 0
  const size = Batch.batchSize(records, at)
  return size >= Batch.RECORDS && at + size <= records.length ? size : 0
}

/** Fetching again would bring the same bytes for ever, unless they are only cut short. */
function refuseIfUnreadable(fetched: FetchedPartition, at: number): void {
  const { records } = fetched
  if (at + Batch.MAGIC >= records.length) return
  const magic = records.readInt8(at + Batch.MAGIC)
  if (magic === Batch.CURRENT_MAGIC && Batch.batchSize(records, at) >= Batch.RECORDS) return
  const reason = magic === Batch.CURRENT_MAGIC ? 'its length is wrong' : oldFormat(magic)
  throw inPartition(fetched, new UnreadableBatchError(records.readBigInt64BE(at), reason))
}

/** Adds the partition's name to the decoder's error. */
export function inPartition(partition: Pick<Chunk, 'topic' | 'partition'>, error: UnreadableBatchError): FatalError {
  return new FatalError(`${partitionName(partition)}: ${error.message}`, { hint: error.hint ?? '' })
}

/** Follows which producers are inside an aborted transaction. It must be shown every batch, in order. */
class AbortTracker {
  /** The earliest is last. The broker sends them in no order. */
  readonly #ahead: AbortedTransaction[]
  readonly #producers = new Set<bigint>()

  constructor(aborted: readonly AbortedTransaction[]) {
    this.#ahead = aborted.toSorted((a, b) => Number(b.firstOffset - a.firstOffset))
  }

  isAborted(records: Buffer, at: number): boolean {
    const attributes = records.readInt16BE(at + Batch.ATTRIBUTES)
    if ((attributes & Batch.TRANSACTIONAL) === 0) return false
    const after = Batch.offsetAfter(records, at)
    for (let next = this.#ahead.at(-1); next && next.firstOffset < after; next = this.#ahead.at(-1)) {
      this.#producers.add(next.producerId)
      this.#ahead.pop()
    }
    const producer = records.readBigInt64BE(at + Batch.PRODUCER_ID)
    if ((attributes & Batch.CONTROL) === 0) return this.#producers.has(producer)
    // A producer has one transaction open at a time, and its marker ends it.
    this.#producers.delete(producer)
    return false
  }
}
