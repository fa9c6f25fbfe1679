// What a row with no key says about when, and as part of what, its source sent it. It travels in the encoded key.
import { headerText, type SinkRecord } from '../../record.ts'
import { getField, isStruct, type Value } from '../../value.ts'
import type { RowChange } from '../row-change.ts'

/** A number that the record lacks is -1, and a text is empty. */
export interface KeylessMarks {
  readonly position: number
  /** By the clock of the source's connector, not by that of its database. */
  readonly sentAt: number
  /** It changes when Debezium's task starts. */
  readonly run: string
  /** For the first and the last row of a table's snapshot. */
  readonly edge: string
  /** A place in the log that goes back only when Debezium does, unlike Postgres's LSN. */
  readonly progress: number
  readonly transaction: string
  /** The row's number in its transaction. */
  readonly ordinal: number
}

const LAST_COMMIT = /^\[\s*"(\d+)"/
const EDGE = /^(first|last)/

function word(value: Value | undefined): string {
  const isScalar = typeof value === 'string' || typeof value === 'number' || typeof value === 'bigint'
  return isScalar ? String(value).replace(/[ ,]/g, '_') : ''
}

const part = (whole: Value | undefined, name: string): Value | undefined =>
  whole !== undefined && isStruct(whole) ? getField(whole, name) : undefined

/** Text with no space in it. */
export function marksText({ position, source }: RowChange, { value, headers, timestamp }: SinkRecord): string {
  const block = part(value, 'transaction')
  return [
    // Oracle's SCN and time are the change's own, so both go back for a long transaction.
    word(source.commit_scn ?? position),
    word(part(value, 'ts_ms') ?? timestamp),
    word(headerText(headers, '__debezium.context.runId')),
    EDGE.exec(word(source.snapshot))?.[0] ?? '',
    source.file === undefined ? (LAST_COMMIT.exec(word(source.sequence))?.[1] ?? '') : word(position),
    word(source.txId ?? part(block, 'id')),
    word(part(block, 'total_order')),
  ].join()
}

const numberOf = (text = ''): number => (text !== '' && Number.isFinite(Number(text)) ? Number(text) : -1)

export function readMarks(text: string): KeylessMarks {
  const [position, sentAt, run = '', edge = '', progress, transaction = '', ordinal] = text.split(',')
  return {
    position: numberOf(position),
    sentAt: numberOf(sentAt),
    run,
    edge,
    progress: numberOf(progress),
    transaction,
    ordinal: numberOf(ordinal),
  }
}
