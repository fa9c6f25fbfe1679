import pg from 'pg'
import type { Column, Database, Table } from './database.ts'

const NUMBERS = ['smallint', 'integer', 'bigint', 'numeric']

export interface Difference {
  /** The primary key as `id=7`, or the whole row if the table has none. */
  readonly row: string
  readonly kind: 'missing' | 'extra' | 'changed'
  readonly columns: readonly string[]
}

export interface Side {
  readonly database: Database
  readonly table: Table
}

interface Digest {
  readonly key: Buffer
  /** A hash for each column, between commas. */
  readonly hashes: string
}

/** A column's value as text that is the same on both sides, where the copy holds it in a kindred type. */
function textOf({ name, type }: Column, other: Column): string {
  const [column, types] = [pg.escapeIdentifier(name), [type, other.type]]
  if (type === 'numeric' && NUMBERS.includes(other.type)) return `trim_scale(${column})::text`
  if (type === 'json' && other.type === 'jsonb') return `${column}::jsonb::text`
  return types.includes('character') ? `rtrim(${column}::text)` : `${column}::text`
}

/** The server sorts by the key's UTF-8 bytes, so that no collation or encoding can make the two orders differ. */
function digestQuery(table: Table, columns: readonly (readonly [Column, Column])[], keys: readonly string[]): string {
  const texts = new Map(columns.map(([own, other]) => [own.name, textOf(own, other)]))
  const key = keys.map((name) => `${pg.escapeLiteral(`${name}=`)} || quote_nullable(${texts.get(name) ?? ''})`)
  const hashes = [...texts.values()].map((text) => `md5(convert_to(${text}, 'UTF8'))`)
  const from = `${table.isPartitioned ? '' : 'ONLY '}${[table.schema, table.name].map(pg.escapeIdentifier).join('.')}`
  return `SELECT convert_to(array_to_string(ARRAY[${key.join()}]::text[], ', '), 'UTF8') AS key,
    array_to_string(ARRAY[${hashes.join()}]::text[], ',', 'null') COLLATE "C" AS hashes FROM ${from} ORDER BY 1, 2`
}

/** The source's columns that the copy lacks. Generated ones do not count, since Postgres does not send them. */
export function missingColumns(source: Table, copy: Table): Column[] {
  return source.columns.filter(({ name, isGenerated }) => !isGenerated && !copy.columns.some((it) => it.name === name))
}

/** Merges the two tables in key order, over the columns that both have. Gives the number of rows in the source. */
export async function compareRows(source: Side, copy: Side, report: (difference: Difference) => void): Promise<number> {
  const shared = source.table.columns.flatMap((own) =>
    copy.table.columns.filter(({ name }) => name === own.name).map((other) => [own, other] as const),
  )
  const names = shared.map(([{ name }]) => name)
  const primaryKey = source.table.columns.filter(({ isKey }) => isKey).map(({ name }) => name)
  const keys = primaryKey.length > 0 && primaryKey.every((name) => names.includes(name)) ? primaryKey : names
  const mirrored = shared.map(([own, other]) => [other, own] as const)
  const originals = source.database.stream<Digest>(digestQuery(source.table, shared, keys))
  const copies = copy.database.stream<Digest>(digestQuery(copy.table, mirrored, keys))

  let rows = 0
  let [{ value: original }, { value: copied }] = await Promise.all([originals.next(), copies.next()])
  while (original ?? copied) {
    const order = !original ? 1 : !copied ? -1 : Buffer.compare(original.key, copied.key)
    if (original && order < 0) report({ row: original.key.toString(), kind: 'missing', columns: [] })
    else if (copied && order > 0) report({ row: copied.key.toString(), kind: 'extra', columns: [] })
    else if (original && copied && original.hashes !== copied.hashes) {
      const [ours, theirs] = [original.hashes.split(','), copied.hashes.split(',')]
      const columns = names.filter((_, index) => ours[index] !== theirs[index])
      report({ row: original.key.toString(), kind: 'changed', columns })
    }
    if (order <= 0) {
      rows++
      original = (await originals.next()).value
    }
    if (order >= 0) copied = (await copies.next()).value
  }
  return rows
}
