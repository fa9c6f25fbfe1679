// An id is `xid:lsn`, with the LSN of the record that bears it, so only END's has the commit. A row names the commit
// before its own in `source.sequence`. The rows of one COPY share an LSN, and so do the halves of a key change.
import { fieldsNamed, int64FromHalves, perText, Wire, type Slot } from '../../../sdk/index.ts'
import { isOlder, located, NO_POSITION, wholeNumberIn, type Source } from './source.ts'

const MAX_LSN_DIGITS = 19
const [SPACE, QUOTE, COLON, OPEN_BRACKET, BACKSLASH] = [0x20, 0x22, 0x3a, 0x5b, 0x5c]
/** So many digits are exact in a float, which is much the quicker way to read them. */
const FLOAT_DIGITS = 15

const fieldsOf = fieldsNamed('lsn', 'sequence', 'version')
const isOld = perText((version) => isOlder(version, [3, 7, 1]))

function digitsEnd(text: string, from: number): number {
  let end = from
  while (end < text.length && (text.charCodeAt(end) - 48) >>> 0 <= 9) end++
  return end
}

const exactly = (value: number): bigint => int64FromHalves(Math.floor(value / 2 ** 32), value | 0)

function numberBetween(text: string, from: number, end: number): bigint {
  if (end - from > FLOAT_DIGITS) return BigInt(text.slice(from, end))
  let value = 0
  for (let at = from; at < end; at++) value = value * 10 + (text.charCodeAt(at) - 48)
  return exactly(value)
}

/**
 * The first member of `source.sequence`, which is null in the first transaction that a connector streams. Every row has
 * one, so it is read from the bytes, where a backslash may stand before the quote.
 */
export function previousCommit(sequence: Slot): bigint {
  const isIndexed = sequence.wire >= Wire.plainText
  const bytes = isIndexed ? sequence.block.bytes : Buffer.from(sequence.text())
  const end = isIndexed ? sequence.end : bytes.length
  let from = isIndexed ? sequence.start : 0
  if (from === end || bytes[from++] !== OPEN_BRACKET) return NO_POSITION
  while (from < end && (bytes[from] === SPACE || bytes[from] === BACKSLASH || bytes[from] === QUOTE)) from++
  let value = 0
  let at = from
  for (; at < end && ((bytes[at] as number) - 48) >>> 0 <= 9; at++) value = value * 10 + ((bytes[at] as number) - 48)
  return at - from > FLOAT_DIGITS ? BigInt(bytes.toString('latin1', from, at)) : exactly(value)
}

export const postgres: Source = {
  parseId(id) {
    const colon = digitsEnd(id, 0)
    const length = id.length - colon - 1
    if (colon === 0 || length < 1 || length > MAX_LSN_DIGITS || id.charCodeAt(colon) !== COLON) return undefined
    const hasLsn = digitsEnd(id, colon + 1) === id.length
    if (!hasLsn && id.slice(colon + 1) !== 'null') return undefined
    return located(postgres, id.slice(0, colon), '', hasLsn ? numberBetween(id, colon + 1, id.length) : NO_POSITION)
  },

  locateRow({ id, commit: lsnInId }, origin) {
    const { lsn, sequence } = fieldsOf(origin)
    const place = wholeNumberIn(lsn) ?? lsnInId
    const previous = previousCommit(sequence)
    // A commit lies beyond both its rows and the commit before. With no sequence, the id may have the later LSN.
    const before = previous === NO_POSITION ? lsnInId - 1n : previous
    return located(postgres, id, '', (before > place ? before : place) + 1n, previous, place)
  },

  locateEvent(origin) {
    const commit = wholeNumberIn(fieldsOf(origin).lsn)
    return commit === undefined ? undefined : { stream: '', commit }
  },

  // Each logical message is listed by itself, under the name of a Java object.
  countedAs: (collection) => (collection.includes('LogicalDecodingMessageMonitor$') ? MESSAGES : collection),

  hasEqualRows: (isRowKeyed, origin) => !isRowKeyed || fieldsOf(origin).sequence.isAbsent,

  skipsRest: (origin) => isOld(fieldsOf(origin).version.text()),
}

/** The table under which logical messages are counted. Debezium's default topic for them ends in this word. */
export const MESSAGES = 'message'
