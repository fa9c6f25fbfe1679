import { partitionKey } from '../task/partition-key.ts'
import { parseLetterId, type DeadLetter, type LetterBox, type Place } from './letter-box.ts'

/** G6: what one call takes on. A source transaction is taken whole, up to the larger limit. */
export const MAX_CHOSEN_LETTERS = 10_000
export const MAX_TRANSACTION_LETTERS = 200_000
/** Each loose letter is a write of its own, and a page of them must be done well before its request times out. */
const PAGE_LETTERS = 1000

export const placeKey = (place: Place): string => `${partitionKey(place)}:${place.offset}`

/** One original record. A crash can have dead-lettered it more than once. */
export interface Member {
  readonly ids: string[]
  readonly origin: Place
  readonly timestamp: number | null
  readonly index: number
}

/** What is replayed whole: a source transaction, or one loose record. */
export interface Parcel {
  readonly transactionId: string | null
  readonly size: number
  /** By the place that each came from. */
  readonly members: Map<string, Member>
}

/** Transactions go by the place of their first record, since a source can use an id again. */
function parcelKeys(): (letter: DeadLetter, origin: Place) => string {
  const starts = new Map<string, string>()
  return ({ transaction }, origin) => {
    if (!transaction) return placeKey(origin)
    if (transaction.index === 0) starts.set(transaction.id, placeKey(origin))
    const start = starts.get(transaction.id) ?? transaction.id
    if (transaction.index === transaction.size - 1) starts.delete(transaction.id)
    return start
  }
}

/** One letter of each of the next parcels that are not replayed, and where the page after them starts. */
export async function unreplayedPage(
  box: Pick<LetterBox, 'letters' | 'replayed'>,
  from: string,
  signal: AbortSignal,
): Promise<{ ids: string[]; next: string | null }> {
  const replayed = await box.replayed(signal)
  const chosen = new Map<string, string>()
  const keyOf = parcelKeys()
  let size = 0
  for await (const letter of box.letters(signal, parseLetterId(from))) {
    const key = letter.origin && keyOf(letter, letter.origin)
    if (key === null || chosen.has(key) || replayed.has(letter.id)) continue
    if (size >= PAGE_LETTERS) return { ids: [...chosen.values()], next: letter.id }
    chosen.set(key, letter.id)
    size += letter.transaction?.size ?? 1
  }
  return { ids: [...chosen.values()], next: null }
}

/**
 * The named letters with the rest of their transactions, in the order in which they were dead-lettered.
 *
 * @param owns Whether this task reads the partition that a letter came from.
 */
export async function selectParcels(
  box: LetterBox,
  ids: readonly string[],
  owns: (place: Place) => boolean,
  signal: AbortSignal,
): Promise<Parcel[]> {
  const named = new Set(ids)
  const parcels = new Map<string, Parcel>()
  let chosen = 0
  let keyOf = parcelKeys()
  for await (const letter of box.letters(signal)) {
    const { id, origin, transaction } = letter
    if (!origin) continue
    const key = keyOf(letter, origin)
    if (parcels.has(key) || !owns(origin) || !named.has(id)) continue
    const size = transaction?.size ?? 1
    parcels.set(key, { transactionId: transaction?.id ?? null, size, members: new Map() })
    if ((chosen += size) >= MAX_CHOSEN_LETTERS) break
  }
  if (parcels.size === 0) return []

  keyOf = parcelKeys()
  for await (const letter of box.letters(signal)) {
    const { id, origin, transaction, record } = letter
    const parcel = origin && parcels.get(keyOf(letter, origin))
    if (!parcel || parcel.members.size > MAX_TRANSACTION_LETTERS) continue
    const member = parcel.members.get(placeKey(origin))
    if (member) member.ids.push(id)
    else
      parcel.members.set(placeKey(origin), {
        ids: [id],
        origin,
        timestamp: record.timestamp,
        index: transaction?.index ?? 0,
      })
  }
  return [...parcels.values()]
}
