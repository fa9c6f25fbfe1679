import { BadRecordError, faultKind, messageOf, type TopicPartition } from '../../sdk/index.ts'
import { OriginalRecords } from '../task/dead-letters/original-records.ts'
import { partitionKey } from '../task/partition-key.ts'
import type { SinkLoan } from '../task/contract.ts'
import { Exclusions, presenterFor, UnitBatch } from '../task/deliver/unit-batch.ts'
import type { Arrival } from '../transactions/contract.ts'
import { encodeRecords, RECORDS_AT_ONCE } from './encode-records.ts'
import { LaterWrites } from './later-writes.ts'
import { LetterBox, parseLetterId, readLetter } from './letter-box.ts'
import { MAX_TRANSACTION_LETTERS, placeKey, selectParcels, type Parcel } from './replay-selection.ts'

export interface ReplayRequest {
  readonly ids: readonly string[]
  /** Write it even if a newer row may be lost. */
  readonly force: boolean
}

/** What became of one loose dead letter, or of all those of one source transaction. */
export interface ReplayResult {
  readonly ids: readonly string[]
  readonly outcome: 'replayed' | 'already-replayed' | 'needs-force' | 'failed'
  readonly reason?: string
}

const idsOf = ({ members }: Parcel): string[] => [...members.values()].flatMap(({ ids }) => ids)

function flawOf({ size, members }: Parcel): string | undefined {
  if (size > MAX_TRANSACTION_LETTERS)
    return `A transaction of over ${MAX_TRANSACTION_LETTERS} records cannot be replayed`
  return members.size === size ? undefined : `The topic has ${members.size} of the transaction's ${size} records`
}

/** Encodes each parcel's records, under the places that they first came from. */
async function encodeParcels(
  loan: SinkLoan,
  box: LetterBox,
  parcels: readonly Parcel[],
): Promise<Map<string, Arrival>> {
  const members = parcels.flatMap((parcel) => [...parcel.members.values()])
  const partitions = new Map<number, TopicPartition>()
  const arrivals = new Map<string, Arrival>()
  const originals = new OriginalRecords(loan.scope.client, 'read_committed')
  for (let start = 0; start < members.length; start += RECORDS_AT_ONCE) {
    const some = members.slice(start, start + RECORDS_AT_ONCE)
    const places = some.map(({ ids: [id = ''] }) => {
      const { partition, offset } = parseLetterId(id)
      const origin = partitions.get(partition) ?? { topic: box.topic, partition }
      partitions.set(partition, origin)
      return { origin, offset }
    })
    const stored = await originals.fetch(places, loan.signal)
    const records = stored.map((letter, index) => ({ ...readLetter(letter).record, ...some[index]?.origin }))
    for (const arrival of await encodeRecords(loan, records)) {
      arrivals.set(placeKey({ ...arrival.origin, offset: arrival.offset }), arrival)
    }
  }
  return arrivals
}

/**
 * Gives the reason if the target still refuses it.
 *
 * @param key Names one of its letters. G3: a sink with a checkpoint stores that together with the rows.
 */
async function write(
  loan: SinkLoan,
  { transactionId }: Parcel,
  records: readonly Arrival[],
  key: string,
): Promise<string | undefined> {
  const failure = records.find((record) => record.failure)?.failure
  if (failure) return failure.fault.message
  const transaction = transactionId === null ? null : { id: transactionId, committedAt: null }
  const replayed = new Map(loan.replayed)
  if (records[0]) replayed.set(partitionKey(records[0].origin), key)
  let refusal: BadRecordError | undefined
  const batch = new UnitBatch({
    units: [{ transaction, pieces: () => [records] }],
    exclusions: new Exclusions(),
    present: presenterFor(loan.scope.connector.sink.definition),
    chunkBytes: Infinity,
    checkpoint: () => loan.checkpoint(refusal ? loan.replayed : replayed),
    onChunk: () => undefined,
    reject: (_record, error) => {
      const rejection = Promise.reject((refusal = new BadRecordError(messageOf(error))))
      rejection.catch(() => undefined)
      return rejection
    },
  })
  try {
    await loan.write(Object.assign(batch, { isOutOfTurn: true }))
    return refusal?.message
  } catch (error) {
    if (faultKind(error) !== 'bad-record') throw error
    return messageOf(error)
  }
}

/** Which letters have been replayed. It first notes any that reached the target just before a crash or a lost reply. */
async function replayedLetters(loan: SinkLoan, box: LetterBox, prefix: string): Promise<Set<string>> {
  const { signal, scope } = loan
  const noted = new Set((await box.replayed(signal)).keys())
  const unnoted = [...loan.replayed.values()]
    .flatMap((key) => (key.startsWith(prefix) ? key.slice(prefix.length) : []))
    .filter((id) => !noted.has(id))
  const letters = unnoted.length === 0 ? [] : (await selectParcels(box, unnoted, () => true, signal)).flatMap(idsOf)
  if (letters.length > 0) await box.recording(scope.log, signal, (markReplayed) => markReplayed(letters, false))
  for (const id of letters) noted.add(id)
  return noted
}

/** Writes those of the chosen dead letters that came from the lender's partitions, each transaction whole. */
export async function replay(loan: SinkLoan, { ids, force }: ReplayRequest): Promise<ReplayResult[]> {
  const { signal, scope } = loan
  const box = new LetterBox(scope)
  const prefix = await box.keyPrefix(signal)
  const replayed = await replayedLetters(loan, box, prefix)
  const own = new Set(loan.partitions.map(partitionKey))
  const parcels = await selectParcels(box, ids, (place) => own.has(partitionKey(place)), signal)

  const results: ReplayResult[] = []
  const due = parcels.filter((parcel) => {
    const [letters, reason] = [idsOf(parcel), flawOf(parcel)]
    if (letters.every((id) => replayed.has(id))) results.push({ ids: letters, outcome: 'already-replayed' })
    else if (reason !== undefined) results.push({ ids: letters, outcome: 'failed', reason })
    else return true
    return false
  })
  if (due.length === 0) return results

  const arrivals = await encodeParcels(loan, box, due)
  const laterWrites = force ? undefined : await LaterWrites.search(loan, [...arrivals.values()])
  const unwritten = new Set(arrivals.keys())
  return box.recording(scope.log, signal, async (markReplayed) => {
    for (const parcel of due) {
      const letters = idsOf(parcel)
      const places = [...parcel.members].sort(([, one], [, other]) => one.index - other.index).map(([place]) => place)
      const records = places.flatMap((place) => arrivals.get(place) ?? [])
      const isRepeat = !force && letters.some((id) => replayed.has(id))
      const danger = isRepeat
        ? 'Another dead letter of this record was replayed'
        : laterWrites?.danger(records, unwritten)
      const reason = danger ?? (await write(loan, parcel, records, prefix + (letters[0] ?? '')))
      if (reason !== undefined) {
        results.push({ ids: letters, outcome: danger === undefined ? 'failed' : 'needs-force', reason })
        continue
      }
      await markReplayed(letters, force)
      for (const place of places) unwritten.delete(place)
      scope.monitor.count('dead_letters_replayed', records.length)
      results.push({ ids: letters, outcome: 'replayed' })
    }
    return results
  })
}
