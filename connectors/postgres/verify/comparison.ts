// Compares a table with its copy, each in its session's snapshot. The servers sum up their rows in buckets, by key, and
// only the rows of buckets that differ are sorted and sent.
import { DELETED_AT } from '../history/names.ts'
import { literal, quote } from '../names.ts'
import { rowsOf, treeOf, type Column, type SideTable } from './tables.ts'

const BUCKETS = 8192
const INTEGERS = ['smallint', 'integer', 'bigint']
const NUMBERS = [...INTEGERS, 'numeric']
/** Types whose binary form is the same on every server. */
const SENT_ALIKE =
  /^(smallint|integer|bigint|numeric|real|double precision|boolean|uuid|bytea|date|time(stamp)? with(out)? time zone)$/
export const PAGE_BYTES = 8192

/** Some of the buckets. `null` stands for all. */
export type Buckets = readonly number[] | null

export interface Difference {
  /** The primary key as `id=7`, or the whole row if the table has none. */
  readonly row: string
  readonly kind: 'missing' | 'extra' | 'changed'
  readonly columns: readonly string[]
  /** Where the row lies on each side, as its table's oid, a tab and its ctid. */
  readonly source: string | null
  readonly copy: string | null
}

export interface Pace {
  readonly pagesAtOnce: number
  /** Is told of each piece of a table that has been read, and may take its time. */
  afterPages(side: SideTable, pages: number, share: number): void | Promise<void>
}

/** A column's value as text that is the same on both sides, where the copy holds it in a kindred type. */
function textOf({ name, type }: Column, other: Column): string {
  if (type === 'numeric' && NUMBERS.includes(other.type)) return `trim_scale(${quote(name)})::text`
  if (type === 'json' && other.type === 'jsonb') return `${quote(name)}::jsonb::text`
  return [type, other.type].includes('character') ? `rtrim(${quote(name)}::text)` : `${quote(name)}::text`
}

/** The same for hashing, where the binary form takes half the time. The cast takes off any domain. */
function hashedFormOf(column: Column, other: Column): string {
  if (column.type !== other.type || !SENT_ALIKE.test(column.type)) return textOf(column, other)
  return column.type === 'numeric' ? `trim_scale(${quote(column.name)})` : `${quote(column.name)}::${column.type}`
}

/** Whether it is a copy that keeps its deleted rows. */
export function keepsDeleted(side: SideTable, other: SideTable): boolean {
  const isMarked = ({ table }: SideTable): boolean => table.columns.some(({ name }) => name === DELETED_AT)
  return side.session.side === 'copy' && isMarked(side) && !isMarked(other)
}

/** The queries for one side. */
class Reader {
  readonly #side: SideTable
  readonly #texts: ReadonlyMap<string, string>
  readonly #keys: readonly string[]
  readonly #rowHash: string
  readonly #bucket: string
  readonly #isLive: string

  constructor(side: SideTable, other: SideTable, names: readonly string[], keys: readonly string[]) {
    const columnOf = ({ table }: SideTable, name: string): Column =>
      table.columns.find((it) => it.name === name) as Column
    const both = (name: string): [Column, Column] => [columnOf(side, name), columnOf(other, name)]
    // Text is sent in the client's encoding, so the servers' own make no difference.
    const hash = (columns: readonly string[]): string =>
      `hash_array_extended(ARRAY[record_send(ROW(${columns.map((name) => hashedFormOf(...both(name))).join()}))], 0)`
    this.#side = side
    this.#keys = keys
    this.#isLive = keepsDeleted(side, other) ? `${DELETED_AT} IS NULL` : 'true'
    this.#texts = new Map(names.map((name) => [name, `${textOf(...both(name))} COLLATE "C"`]))
    this.#rowHash = hash(names)
    // Later passes work out every row's bucket and little else, so the usual key is spared its text.
    const isInteger =
      keys.length === 1 && [side, other].every((it) => INTEGERS.includes(columnOf(it, keys.join()).type))
    const keyHash = isInteger ? `coalesce(hashint8extended(${quote(keys.join())}, 0), 0)` : hash(keys)
    this.#bucket = `${keyHash} & ${BUCKETS - 1}`
  }

  /** The number of rows, and the sum of the rows' hashes in each bucket. */
  async sum(buckets: Buckets, pace: Pace): Promise<{ rows: number; sums: bigint[] }> {
    const { session, table } = this.#side
    const [[size, canSeek] = []] = await session.glance(`
      SELECT max(pg_relation_size(oid)) / ${PAGE_BYTES}, current_setting('server_version_num')::int4 >= 140000
      FROM (${treeOf(table)}) tree`)
    const pages = Number(size)
    const step = canSeek === 't' ? pace.pagesAtOnce : Infinity
    const sums = new Array<bigint>(BUCKETS).fill(0n)
    let rows = 0
    for (let first = 0; first === 0 || first < pages; first += step) {
      const end = Math.min(first + step, pages)
      const range = `ctid >= '(${first},0)'${end < pages ? ` AND ctid < '(${end},0)'` : ''}`
      const found = await session.glance(`SELECT ${this.#bucket}, count(*), sum(${this.#rowHash})
        FROM ${rowsOf(table)} WHERE ${range} AND ${this.#within(buckets)} GROUP BY 1`)
      for (const [bucket, count, sum] of found) {
        rows += Number(count)
        sums[Number(bucket)] = (sums[Number(bucket)] ?? 0n) + BigInt(sum ?? 0)
      }
      await pace.afterPages(this.#side, end - first, pages === 0 ? 1 : end / pages)
    }
    return { rows, sums }
  }

  /** The server sorts by the key's UTF-8 bytes, so that no collation or encoding can make the two orders differ. */
  async *rows(buckets: Buckets): AsyncGenerator<{ key: string; hashes: string; place: string }, undefined> {
    const key = this.#keys.map((name) => `${literal(`${name}=`)} || quote_nullable(${this.#texts.get(name) ?? ''})`)
    const hashes = [...this.#texts.values()].map((text) => `md5(convert_to(${text}, 'UTF8'))`)
    const query = `SELECT convert_to(array_to_string(ARRAY[${key.join()}]::text[], ', '), 'UTF8'),
      array_to_string(ARRAY[${hashes.join()}]::text[], ',', 'null') COLLATE "C", concat(tableoid, E'\\t', ctid)
      FROM ${rowsOf(this.#side.table)} WHERE ${this.#within(buckets)} ORDER BY 1, 2`
    for await (const [hex, rowHashes, place] of this.#side.session.stream(query)) {
      yield { key: hex?.slice(2) ?? '', hashes: rowHashes ?? '', place: place ?? '' }
    }
  }

  #within(buckets: Buckets): string {
    return buckets === null || buckets.length === BUCKETS
      ? this.#isLive
      : `${this.#isLive} AND ${this.#bucket} = ANY ('{${buckets.join()}}'::int8[])`
  }
}

export class Comparison {
  readonly source: SideTable
  readonly copy: SideTable
  /** The columns that both have. */
  readonly columns: readonly string[]
  /** The source's columns that the copy lacks. Generated ones do not count, since Postgres does not send them. */
  readonly missingColumns: readonly string[]
  /** Whether both tables have a primary key. */
  readonly areKeyed: boolean
  readonly #readers: readonly [Reader, Reader]

  constructor(source: SideTable, copy: SideTable) {
    const isCopied = ({ name }: Column): boolean => copy.table.columns.some((column) => column.name === name)
    const namesOf = (columns: readonly Column[]): string[] => columns.map(({ name }) => name)
    const primaryKey = source.table.columns.filter(({ isKey }) => isKey)
    this.source = source
    this.copy = copy
    this.columns = namesOf(source.table.columns.filter(isCopied))
    this.missingColumns = namesOf(source.table.columns.filter((column) => !column.isGenerated && !isCopied(column)))
    const keys = primaryKey.length > 0 && primaryKey.every(isCopied) ? namesOf(primaryKey) : this.columns
    this.areKeyed = keys !== this.columns && copy.table.columns.some(({ isKey }) => isKey)
    this.#readers = [new Reader(source, copy, this.columns, keys), new Reader(copy, source, this.columns, keys)]
  }

  /** The number of the source's rows in these buckets, and the buckets that differ. */
  async sum(buckets: Buckets, pace: Pace): Promise<{ rows: number; differing: number[] }> {
    const sides = this.#readers.map((reader) => reader.sum(buckets, pace))
    // Neither session may be left in the middle of its work.
    await Promise.allSettled(sides)
    const [original, copied] = await Promise.all(sides)
    const differing = (original?.sums ?? []).flatMap((sum, bucket) => (sum === copied?.sums[bucket] ? [] : bucket))
    return { rows: original?.rows ?? 0, differing }
  }

  /** Merges the rows of these buckets in key order. */
  async *differences(buckets: readonly number[]): AsyncGenerator<Difference> {
    if (buckets.length === 0) return
    const [originals, copies] = [this.#readers[0].rows(buckets), this.#readers[1].rows(buckets)]
    const shown = (key: string): string => Buffer.from(key, 'hex').toString()
    let [{ value: original }, { value: copied }] = await Promise.all([originals.next(), copies.next()])
    while (original ?? copied) {
      const order = !original ? 1 : !copied || original.key < copied.key ? -1 : Number(original.key > copied.key)
      if (original && order < 0) {
        yield { row: shown(original.key), kind: 'missing', columns: [], source: original.place, copy: null }
      } else if (copied && order > 0) {
        yield { row: shown(copied.key), kind: 'extra', columns: [], source: null, copy: copied.place }
      } else if (original && copied && original.hashes !== copied.hashes) {
        const [ours, theirs] = [original.hashes.split(','), copied.hashes.split(',')]
        const columns = this.columns.filter((_, index) => ours[index] !== theirs[index])
        yield { row: shown(original.key), kind: 'changed', columns, source: original.place, copy: copied.place }
      }
      if (order <= 0) original = (await originals.next()).value
      if (order >= 0) copied = (await copies.next()).value
    }
  }
}
