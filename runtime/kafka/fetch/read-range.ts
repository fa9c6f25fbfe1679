import { lookUpOffsets } from '../admin/topics.ts'
import type { OffsetRange, StoredRecord } from '../contract.ts'
import { buffers } from '../network/buffer-pool.ts'
import type { Cluster } from '../network/cluster.ts'
import { partitionName } from '../partitions.ts'
import { check, Code, fetchError, only } from '../protocol/error-codes.ts'
import { fetchRecords } from '../protocol/fetch-call.ts'
import { decodeHeaders, openChunk, type ChunkReader, UnreadableBatchError } from '../records/index.ts'
import type { Chunk } from './contract.ts'
import { cutChunks, inPartition } from './cut-chunks.ts'

const FETCH_BYTES = 1024 * 1024

export async function* readRange(
  cluster: Cluster,
  range: OffsetRange,
  signal: AbortSignal,
): AsyncGenerator<StoredRecord> {
  for (let offset = range.from; offset < range.to;) {
    const from = offset
    const { chunks, nextOffset } = await cluster.retry(() => fetchOnce(cluster, range, from, signal), signal)
    for (const chunk of chunks) {
      for (const record of storedRecords(chunk, await openChunk(chunk))) {
        signal.throwIfAborted()
        if (record.offset >= range.to) return
        yield record
      }
      buffers.give(chunk.buffer)
    }
    if (nextOffset <= offset) return
    offset = nextOffset
  }
}

async function fetchOnce(
  cluster: Cluster,
  { topic, partition, isolation }: OffsetRange,
  offset: bigint,
  signal: AbortSignal,
): Promise<{ chunks: Chunk[]; nextOffset: bigint }> {
  const { address, epoch, topicId } = (await cluster.view([topic], signal)).leaderOf({ topic, partition })
  const position = { topic, partition, topicId, offset, leaderEpoch: epoch }
  const limits = { isolation, maxWaitMs: 0, maxBytes: FETCH_BYTES, maxPartitionBytes: FETCH_BYTES }
  const reply = await cluster.recordLink(address).send(fetchRecords([position], limits), signal)
  check(reply.errorCode, `read ${partitionName(position)}`)
  // A client over its quota gets an empty reply, which `only` makes an outage.
  const fetched = only(reply.partitions)
  if (fetched.errorCode === Code.OFFSET_OUT_OF_RANGE) {
    const earliest = only(await lookUpOffsets(cluster, [position], { at: 'earliest' }, signal))
    return { chunks: [], nextOffset: earliest.offset }
  }
  if (fetched.errorCode !== Code.NONE) throw fetchError(fetched.errorCode, partitionName(position))
  const chunks = [...cutChunks(fetched, offset)]
  buffers.give(reply.frame)
  return { chunks, nextOffset: chunks.at(-1)?.nextOffset ?? offset }
}

/** Copies each record out of the chunk, so that keeping one does not keep the rest. */
export function* storedRecords(chunk: Chunk, reader: ChunkReader): Generator<StoredRecord> {
  const { topic, partition } = chunk
  const copy = (bytes: Buffer | null): Buffer | null => bytes && Buffer.from(bytes)
  try {
    while (reader.nextBatch()) {
      while (reader.nextRecord()) {
        const { offset, timestamp } = reader
        const headers = decodeHeaders(Buffer.from(reader.bytes.subarray(reader.headersStart, reader.headersEnd)))
        yield { topic, partition, offset, timestamp, key: copy(reader.key), value: copy(reader.value), headers }
      }
    }
  } catch (error) {
    throw error instanceof UnreadableBatchError ? inPartition(chunk, error) : error
  }
}
