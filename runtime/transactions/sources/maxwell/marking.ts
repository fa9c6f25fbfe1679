import { isStruct, type SinkRecord } from '../../../../sdk/index.ts'
import type { Marking } from '../../contract.ts'

/** A row's place in its transaction. */
export interface Mark {
  /** `NaN` for a record that is in none: a bootstrapped row, DDL, or a row of a table with no transactions. */
  readonly xid: number
  /** Its `xoffset`, or one of the two values below. */
  readonly index: number
  readonly seconds: number
}

/** The row that bears `commit` is the last, and has no `xoffset`. */
export const LAST = Infinity
/** Maxwell numbers rows only under `output_xoffset`. */
export const UNNUMBERED = -1

const LOOSE: Mark = { xid: NaN, index: LAST, seconds: NaN }
const NUMBERS_PER_MARK = 3

function read({ value }: SinkRecord): Mark {
  if (!isStruct(value) || typeof value.xid !== 'bigint') return LOOSE
  const { xid, xoffset, commit, ts } = value
  const index = commit === true ? LAST : typeof xoffset === 'bigint' ? Number(xoffset) : UNNUMBERED
  return { xid: Number(xid), index, seconds: typeof ts === 'bigint' ? Number(ts) : NaN }
}

function unpack(packed: unknown): Mark[] {
  const numbers = packed as Float64Array
  let at = 0
  const next = (): number => numbers[at++] ?? NaN
  return Array.from({ length: numbers.length / NUMBERS_PER_MARK }, () => ({
    xid: next(),
    index: next(),
    seconds: next(),
  }))
}

export const marking: Marking<Mark> = {
  read,
  isData: () => true,
  pack: (marks) => Float64Array.from(marks.flatMap(({ xid, index, seconds }) => [xid, index, seconds])),
  unpack,
}
