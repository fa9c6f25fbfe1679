// What a row with no key says about when, and as part of what, its source sent it. It travels in the encoded key.
import { stringifyJson } from '../../json/index.ts'
import { headerText, type SinkRecord } from '../../record.ts'
import { getField, isStruct, type Value } from '../../value.ts'
import type { RowChange } from '../row-change.ts'
import { tableLabel } from '../source-table.ts'
import { digestOf } from './pages.ts'

/** A number that the record lacks is -1, and a text is empty. */
export interface KeylessMarks {
  readonly position: number
  /** By the clock of the database, in milliseconds. */
  readonly madeAt: number
  /** By the clock of the source's connector. It has a fraction if that clock counts microseconds. */
  readonly sentAt: number
  /** It changes when Debezium's task starts. */
  readonly run: string
  /** `first` and `last` for those rows of a table's snapshot, and `start` for the notice that precedes one. */
  readonly edge: string
  /** A place in the log that goes back only when Debezium does, unlike Postgres's LSN. */
  readonly progress: number
  readonly transaction: string
  /** The row's number in its transaction. */
  readonly ordinal: number
  /** Of its values and, for an insert, of its place in the log. Equal rows of one statement may share it. */
  readonly digest: string
}

/** No source restarts in less time, and none takes longer over the rows at one place in its log. */
export const RESTART_MS = 500

const LAST_COMMIT = /^\[\s*"(\d+)"/
const EDGE = /^(first|last|start)/
const DIGEST_LENGTH = 11
/** Each tells apart the rows at one position, in MySQL, SQL Server or Oracle. */
const FINER_POSITIONS = ['row', 'change_lsn', 'scn', 'rs_id', 'ssn']

function word(value: Value | undefined): string {
  const isScalar = typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint'
  return isScalar ? String(value).replace(/[ ,]/g, '_') : ''
}

const part = (whole: Value | undefined, name: string): Value | undefined =>
  whole !== undefined && isStruct(whole) ? getField(whole, name) : undefined

const numberOf = (text = ''): number => (text !== '' && Number.isFinite(Number(text)) ? Number(text) : -1)

function timesOf({ source }: RowChange, { value, timestamp }: SinkRecord): [madeAt: string, sentAt: string] {
  if (source.format === 'canal') return [word(part(value, 'es')), word(part(value, 'ts') ?? timestamp)]
  if (source.format === 'maxwell') return [word(part(value, 'ts')).replace(/\d$/, '$&000'), word(timestamp)]
  const microseconds = numberOf(word(part(value, 'ts_us')))
  return [word(source.ts_ms), word(microseconds < 0 ? (part(value, 'ts_ms') ?? timestamp) : microseconds / 1000)]
}

/** Text with no space in it. */
export function marksText(change: RowChange, record: SinkRecord): string {
  const { source, after, operation } = change
  const { value, headers } = record
  const block = part(value, 'transaction')
  const [madeAt, sentAt] = timesOf(change, record)
  // Oracle's SCN and time are the change's own, so both go back for a long transaction.
  const position = word(source.commit_scn ?? change.position)
  const transaction = word(source.txId ?? part(block, 'id'))
  const place = [position || madeAt, part(value, 'xid') ?? null, ...FINER_POSITIONS.map((name) => source[name] ?? null)]
  return [
    position,
    madeAt,
    sentAt,
    word(headerText(headers, '__debezium.context.runId')),
    EDGE.exec(word(source.snapshot))?.[0] ?? '',
    source.file === undefined ? (LAST_COMMIT.exec(word(source.sequence))?.[1] ?? '') : position,
    transaction,
    word(part(block, 'total_order')),
    digestOf(stringifyJson([tableLabel(change), after, operation === 'read' ? null : place])).slice(0, DIGEST_LENGTH),
  ].join()
}

export function readMarks(text: string): KeylessMarks {
  const [position, madeAt, sentAt, run = '', edge = '', progress, transaction = '', ordinal, digest = ''] =
    text.split(',')
  return {
    position: numberOf(position),
    madeAt: numberOf(madeAt),
    sentAt: numberOf(sentAt),
    run,
    edge,
    progress: numberOf(progress),
    transaction,
    ordinal: numberOf(ordinal),
    digest,
  }
}

/** Whether two rows with one digest were made in the same microsecond, and so are a message that a producer sent twice. */
export const isSameInstant = (one: number, other: number): boolean => one === other && !Number.isInteger(one)
