import { RetriableError, type Provenance, type TopicPartition } from '../../sdk/index.ts'
import type { Isolation, KafkaClient, StoredRecord } from '../kafka/index.ts'
import { describeRecord } from './partition-key.ts'

type Place = Pick<Provenance, 'origin' | 'offset'>

/** Offsets further apart than this are fetched separately, not by reading what lies between them. */
const MAX_GAP = 500n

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
 * is written would take many times the memory. Gives them in the order of `places`.
 */
export async function fetchOriginals(
  client: Pick<KafkaClient, 'read'>,
  places: readonly Place[],
  isolation: Isolation,
  signal: AbortSignal,
): Promise<StoredRecord[]> {
  const wanted = new Map<TopicPartition, Map<bigint, StoredRecord | null>>()
  for (const { origin, offset } of places) {
    wanted.set(origin, (wanted.get(origin) ?? new Map<bigint, null>()).set(offset, null))
  }
  for (const [origin, records] of wanted) {
    for (const range of ranges([...records.keys()])) {
      for await (const record of client.read({ ...origin, ...range, isolation }, signal)) {
        if (records.has(record.offset)) records.set(record.offset, record)
      }
    }
  }
  return places.map(({ origin, offset }) => {
    const record = wanted.get(origin)?.get(offset)
    if (record) return record
    // Starting again from the checkpoint either no longer meets the record, or stops at what retention took.
    throw new RetriableError(`The bad record at ${describeRecord(origin, offset)} is no longer in Kafka`)
  })
}
