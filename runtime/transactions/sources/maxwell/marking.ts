import { crc32 } from 'node:zlib'
import { changeReader, isStruct, stringifyJson, type SinkRecord, type Struct } from '../../../../sdk/index.ts'
import type { Marking } from '../../contract.ts'

/** A row's place in its transaction. */
export interface Mark {
  /** `NaN` for a record that is in none: a bootstrapped row, DDL, or a row of a table with no transactions. */
  readonly xid: number
  /** Its `xoffset`, or one of the two values below. */
  readonly index: number
  readonly seconds: number
  /** Of what it does, for a row of a table with no key. Otherwise 0. */
  readonly digest: number
  /** The place of such a row in the binlog, under `output_binlog_position`. Otherwise `NaN`. */
  readonly position: number
}

/** The row that bears `commit` is the last, and has no `xoffset`. */
export const LAST = Infinity
/** Maxwell numbers rows only under `output_xoffset`. */
export const UNNUMBERED = -1

const KEYED = { digest: 0, position: NaN }
const LOOSE: Mark = { xid: NaN, index: LAST, seconds: NaN, ...KEYED }
const NUMBERS_PER_MARK = 5

const changesIn = changeReader('maxwell')

function keylessPart(record: SinkRecord, value: Struct): Pick<Mark, 'digest' | 'position'> {
  // Most records show their key without being parsed.
  if (typeof record.key === 'string' && record.key.includes(',"pk.')) return KEYED
  try {
    const [change] = changesIn(record) ?? []
    if (change?.key.value !== null) return KEYED
    const { database = null, table = null, type = null, data = null, old = null } = value
    return {
      digest: crc32(stringifyJson([database, table, type, data, old])) + 1,
      position: Number(change.position ?? NaN),
    }
  } catch {
    // The sink's encoder reports it, as a bad record.
    return KEYED
  }
}

function read(record: SinkRecord): Mark {
  const { value } = record
  if (!isStruct(value) || typeof value.xid !== 'bigint') return LOOSE
  const { xid, xoffset, commit, ts } = value
  const index = commit === true ? LAST : typeof xoffset === 'bigint' ? Number(xoffset) : UNNUMBERED
  const { digest, position } = keylessPart(record, value)
  return { xid: Number(xid), index, seconds: typeof ts === 'bigint' ? Number(ts) : NaN, digest, position }
}

function unpack(packed: unknown): Mark[] {
  const numbers = packed as Float64Array
  let at = 0
  const next = (): number => numbers[at++] ?? NaN
  return Array.from({ length: numbers.length / NUMBERS_PER_MARK }, () => ({
    xid: next(),
    index: next(),
    seconds: next(),
    digest: next(),
    position: next(),
  }))
}

export const marking: Marking<Mark> = {
  read,
  isData: () => true,
  pack: (marks) =>
    Float64Array.from(
      marks.flatMap(({ xid, index, seconds, digest, position }) => [xid, index, seconds, digest, position]),
    ),
  unpack,
}
