import { crc32 } from 'node:zlib'
import { changeReader, isStruct, stringifyJson, type SinkRecord, type Struct } from '../../../../sdk/index.ts'
import type { RowChange, Value } from '../../../../sdk/index.ts'
import type { Marking } from '../../contract.ts'
import { digestOf } from '../../marks/digest.ts'

/** A row's place in its transaction. */
export interface Mark {
  /** `NaN` for a record that is in none: a bootstrapped row, DDL, or a row of a table with no transactions. */
  readonly xid: number
  /** Its `xoffset`, or one of the two values below. */
  readonly index: number
  readonly seconds: number
  /** Of what it does, for a row of a table with no key. Otherwise 0. */
  readonly digest: number
  /** Its place in the binlog, under `output_binlog_position`. Otherwise `NaN`. */
  readonly position: number
  /** Digests of the row's identity and of its values, before and after the change. They are 0 where there is no row. */
  readonly oldRow: number
  readonly oldValues: number
  readonly newRow: number
  readonly newValues: number
}

/** The row that bears `commit` is the last, and has no `xoffset`. */
export const LAST = Infinity
/** Maxwell numbers rows only under `output_xoffset`. */
export const UNNUMBERED = -1

const UNREAD = { digest: 0, position: NaN, oldRow: 0, oldValues: 0, newRow: 0, newValues: 0 }
const LOOSE: Mark = { xid: NaN, index: LAST, seconds: NaN, ...UNREAD }
const FIELDS = Object.keys(LOOSE) as (keyof Mark)[]

const changesIn = changeReader('maxwell')
const shortDigestOf = (...values: Value[]): number => Number(BigInt.asUintN(52, digestOf(values))) + 1

/** A row with no key is identified by all of its values. */
function digestsOf({ database, table, key }: RowChange, row: Struct | null): [row: number, values: number] {
  return row === null ? [0, 0] : [shortDigestOf(database, table, key.value ?? row), shortDigestOf(row)]
}

function readRow(record: SinkRecord, value: Struct): typeof UNREAD {
  try {
    const [first, last = first] = changesIn(record) ?? []
    if (!first || !last) return UNREAD
    const { database = null, table = null, type = null, data = null, old = null } = value
    const digest = first.key.value === null ? crc32(stringifyJson([database, table, type, data, old])) + 1 : 0
    const [oldRow, oldValues] = digestsOf(first, first.before)
    const [newRow, newValues] = digestsOf(last, last.after)
    return { digest, position: Number(first.position ?? NaN), oldRow, oldValues, newRow, newValues }
  } catch {
    // The sink's encoder reports it, as a bad record.
    return UNREAD
  }
}

function read(record: SinkRecord): Mark {
  const { value } = record
  if (!isStruct(value) || typeof value.xid !== 'bigint') return LOOSE
  const { xid, xoffset, commit, ts } = value
  const index = commit === true ? LAST : typeof xoffset === 'bigint' ? Number(xoffset) : UNNUMBERED
  return { xid: Number(xid), index, seconds: typeof ts === 'bigint' ? Number(ts) : NaN, ...readRow(record, value) }
}

function unpack(packed: unknown): Mark[] {
  const numbers = packed as Float64Array
  let at = 0
  const next = (): number => numbers[at++] ?? NaN
  return Array.from({ length: numbers.length / FIELDS.length }, () => ({
    xid: next(),
    index: next(),
    seconds: next(),
    digest: next(),
    position: next(),
    oldRow: next(),
    oldValues: next(),
    newRow: next(),
    newValues: next(),
  }))
}

export const marking: Marking<Mark> = {
  read: (record) => read(record.build()),
  isData: () => true,
  pack: (marks) => Float64Array.from(marks.flatMap((mark) => FIELDS.map((field) => mark[field]))),
  unpack,
}
