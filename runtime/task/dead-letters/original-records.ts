import { RetriableError, type Provenance, type TopicPartition } from '../../../sdk/index.ts'
import type { Isolation, KafkaClient, OffsetRange, StoredRecord } from '../../kafka/index.ts'
import { describeRecord, partitionKey } from '../partition-key.ts'

type Place = Pick<Provenance, 'origin' | 'offset'>

/** Offsets further apart than this are fetched separately, not by reading what lies between them. */
const MAX_GAP = 500n
/** A fetch brings about a megabyte. Part of what follows a wanted record is kept, as bad records come in crowds. */
const READ_AHEAD_BYTES = 512 * 1024
const MAX_KEPT_BYTES = 4 * 1024 * 1024
const RECORD_OVERHEAD_BYTES = 400

const keyOf = (origin: TopicPartition, offset: bigint): string => `${partitionKey(origin)}:${offset}`

function sizeOf({ key, value, headers }: StoredRecord): number {
  const bare = RECORD_OVERHEAD_BYTES + (key?.length ?? 0) + (value?.length ?? 0)
  return headers.reduce((sum, header) => sum + header.key.length + (header.value?.length ?? 0), bare)
}

function* ranges(offsets: readonly bigint[]): Generator<{ from: bigint; to: bigint }> {
  let range: { from: bigint; to: bigint } | undefined
  for (const offset of offsets.toSorted((a, b) => Number(a - b))) {
    if (range && offset - range.to > MAX_GAP) {
      yield range
      range = undefined
    }
    range = { from: range?.from ?? offset, to: offset + 1n }
  }
  if (range) yield range
}

/**
 * Fetches records again, to get their original bytes. Bad records are rare, and keeping every record's bytes until it
 * is written would take many times the memory.
 */
export class OriginalRecords {
  readonly #client: Pick<KafkaClient, 'read'>
  readonly #isolation: Isolation
  readonly #kept = new Map<string, StoredRecord>()
  #keptBytes = 0

  constructor(client: Pick<KafkaClient, 'read'>, isolation: Isolation) {
    this.#client = client
    this.#isolation = isolation
  }

  /** Gives them in the order of `places`. */
  async fetch(places: readonly Place[], signal: AbortSignal): Promise<StoredRecord[]> {
    const found = new Map<string, StoredRecord>()
    const missing = new Map<TopicPartition, Set<bigint>>()
    for (const { origin, offset } of places) {
      const record = this.#kept.get(keyOf(origin, offset))
      if (record) found.set(keyOf(origin, offset), record)
      else missing.set(origin, (missing.get(origin) ?? new Set<bigint>()).add(offset))
    }
    for (const [origin, offsets] of missing) {
      for (const range of ranges([...offsets])) {
        for await (const record of this.#read({ ...origin, ...range }, signal)) {
          if (offsets.has(record.offset)) found.set(keyOf(origin, record.offset), record)
        }
      }
    }
    return places.map(({ origin, offset }) => {
      const record = found.get(keyOf(origin, offset))
      if (record) return record
      // Starting again from the checkpoint either no longer meets the record, or stops at what retention took.
      throw new RetriableError(`The bad record at ${describeRecord(origin, offset)} is no longer in Kafka`)
    })
  }

  /** Gives the range, and keeps some of what follows it. */
  async *#read(range: Omit<OffsetRange, 'isolation'>, signal: AbortSignal): AsyncGenerator<StoredRecord> {
    if (this.#keptBytes > MAX_KEPT_BYTES) {
      this.#kept.clear()
      this.#keptBytes = 0
    }
    const limit = this.#keptBytes + READ_AHEAD_BYTES
    const wider = { ...range, to: range.to + MAX_GAP, isolation: this.#isolation }
    for await (const record of this.#client.read(wider, signal)) {
      if (record.offset < range.to) {
        yield record
        continue
      }
      if ((this.#keptBytes += sizeOf(record)) > limit) return
      this.#kept.set(keyOf(range, record.offset), record)
    }
  }
}
