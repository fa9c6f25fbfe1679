import type { Struct, Value } from '../../../sdk/index.ts'
import { Dialect, NO_POSITION, UNPLACED } from './mark.ts'
import type { LogPosition } from './mark.ts'

/** What a transaction id tells. Markers do not name their connector, so the id's shape has to. */
export interface TransactionId extends LogPosition {
  readonly id: string
}

const SQL_SERVER = /^([\da-f]{8}):([\da-f]{8}):([\da-f]{4})$/i
const GTID = /^([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}(?::\w+)?):(\d{1,19})$/i
const MARIADB_GTID = /^(\d+-\d+)-(\d{1,19})$/
const BINLOG = /^file=(.+),pos=(\d{1,19})$/
const MAX_ID_LENGTH = 200
const MAX_LSN_DIGITS = 19
const [SPACE, QUOTE, COLON, OPEN_BRACKET] = [0x20, 0x22, 0x3a, 0x5b]

export function textOf(value: Value | undefined): string {
  return typeof value === 'string' ? value : ''
}

/** Converters give whole numbers as `bigint` or `number`, and Oracle's connector as text. */
export function wholeNumberOf(value: Value | undefined): bigint | undefined {
  if (typeof value === 'bigint') return value
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : undefined
  return typeof value === 'string' && /^\d{1,19}$/.test(value) ? BigInt(value) : undefined
}

function digitsEnd(text: string, from: number): number {
  let end = from
  while (end < text.length && (text.charCodeAt(end) - 48) >>> 0 <= 9) end++
  return end
}

/** Up to 15 digits are exact in a float, which is much the quicker way. */
function numberBetween(text: string, from: number, end: number): bigint {
  if (end - from > 15) return BigInt(text.slice(from, end))
  let value = 0
  for (let at = from; at < end; at++) value = value * 10 + (text.charCodeAt(at) - 48)
  return BigInt(value)
}

/** `xid:lsn` or `xid:null`. */
function parsePostgresId(id: string): TransactionId | undefined {
  const colon = digitsEnd(id, 0)
  const length = id.length - colon - 1
  if (colon === 0 || length < 1 || length > MAX_LSN_DIGITS || id.charCodeAt(colon) !== COLON) return undefined
  const hasLsn = digitsEnd(id, colon + 1) === id.length
  if (!hasLsn && id.slice(colon + 1) !== 'null') return undefined
  const commit = hasLsn ? numberBetween(id, colon + 1, id.length) : NO_POSITION
  return { dialect: Dialect.postgres, stream: '', commit, id: id.slice(0, colon) }
}

function parseSqlServerLsn(text: string): LogPosition | undefined {
  const [, file, block = '', slot = ''] = SQL_SERVER.exec(text) ?? []
  if (file === undefined) return undefined
  return { dialect: Dialect.sqlServer, stream: file.toLowerCase(), commit: BigInt(`0x${block}${slot}`) }
}

function parseNumbered(dialect: Dialect, match: RegExpExecArray | null): LogPosition | undefined {
  return match ? { dialect, stream: match[1] ?? '', commit: BigInt(match[2] ?? '') } : undefined
}

function parseGtid(text: string): LogPosition | undefined {
  return parseNumbered(Dialect.gtid, GTID.exec(text) ?? MARIADB_GTID.exec(text))
}

export function parseTransactionId(id: string): TransactionId | undefined {
  const fromPostgres = parsePostgresId(id)
  if (fromPostgres) return fromPostgres
  const position = parseSqlServerLsn(id) ?? parseGtid(id) ?? parseNumbered(Dialect.binlog, BINLOG.exec(id))
  if (position) return { ...position, id }
  return id !== '' && id.length <= MAX_ID_LENGTH
    ? { dialect: Dialect.oracle, stream: '', commit: NO_POSITION, id }
    : undefined
}

function oraclePosition(source: Struct, scn: Value | undefined): LogPosition | undefined {
  const commit = wholeNumberOf(scn)
  if (commit === undefined) return undefined
  return { dialect: Dialect.oracle, stream: String(wholeNumberOf(source.redo_thread) ?? ''), commit }
}

/** The LSN of the commit before, from Postgres's `source.sequence`. */
function previousCommit(sequence: string): bigint | undefined {
  if (sequence.length < 2 || sequence.charCodeAt(0) !== OPEN_BRACKET) return undefined
  let from = 1
  while (sequence.charCodeAt(from) <= SPACE) from++
  if (sequence.charCodeAt(from) === QUOTE) from++
  const end = digitsEnd(sequence, from)
  return end > from ? numberBetween(sequence, from, end) : undefined
}

/** Where a row's transaction lies. */
export function rowPosition(transaction: TransactionId, source: Struct): LogPosition {
  const { dialect, commit } = transaction
  if (dialect !== Dialect.postgres && dialect !== Dialect.oracle) return transaction
  const sequence = textOf(source.sequence)
  if (dialect === Dialect.postgres) {
    // With no sequence, all that is known is that the commit does not lie before the LSN in the id.
    const fallback = sequence === '' && commit > 0n ? commit - 1n : NO_POSITION
    return { dialect, stream: '', commit: previousCommit(sequence) ?? fallback }
  }
  // Before Debezium 2.0, an id from Postgres is the bare xid.
  const position = sequence === '' ? wholeNumberOf(source.lsn) : previousCommit(sequence)
  return oraclePosition(source, source.commit_scn) ?? { dialect, stream: '', commit: position ?? UNPLACED }
}

/** A row's own position, as one number that grows within its transaction. */
export function rowPlace(transaction: TransactionId, source: Struct): bigint {
  switch (transaction.dialect) {
    case Dialect.postgres:
      return wholeNumberOf(source.lsn) ?? transaction.commit
    case Dialect.oracle:
      return wholeNumberOf(source.scn ?? source.lsn) ?? 0n
    case Dialect.sqlServer: {
      const change = parseSqlServerLsn(textOf(source.change_lsn))
      return change ? (BigInt.asUintN(15, BigInt(`0x${change.stream}`)) << 48n) + change.commit : 0n
    }
    default:
      return ((wholeNumberOf(source.pos) ?? 0n) << 24n) + (wholeNumberOf(source.row) ?? 0n)
  }
}

/** Where an event outside any transaction lies, if its source block says. */
export function soloPosition(source: Struct): LogPosition | undefined {
  const [lsn, pos, file] = [wholeNumberOf(source.lsn), wholeNumberOf(source.pos), textOf(source.file)]
  if (lsn !== undefined) return { dialect: Dialect.postgres, stream: '', commit: lsn }
  if (pos !== undefined && file !== '') {
    return parseGtid(textOf(source.gtid)) ?? { dialect: Dialect.binlog, stream: file, commit: pos }
  }
  return (
    parseSqlServerLsn(textOf(source.commit_lsn) || textOf(source.change_lsn)) ??
    oraclePosition(source, source.commit_scn ?? source.scn)
  )
}
