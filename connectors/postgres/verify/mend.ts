import { NULL_FIELD, arrayOf, toField } from '../copy-text.ts'
import type { Statement } from '../database/statement.ts'
import { DELETED_AT } from '../history/names.ts'
import { quote, quoteTable } from '../names.ts'
import { keepsDeleted, type Comparison, type Difference } from './comparison.ts'
import { rowsOf } from './tables.ts'

const ROWS_AT_ONCE = 1000

/** Joins the table, as `t`, with the `places` that are given as the statement's values. */
const PLACES = `unnest($1::oid[], $2::tid[]) WITH ORDINALITY places (relation, place, number)`
const AT_PLACES = `t.ctid = ANY ($2::tid[]) AND (t.tableoid, t.ctid) = (places.relation, places.place)`

function atPlaces(sql: string, places: readonly (string | null)[]): Statement {
  const parts = places.map((place) => place?.split('\t') ?? [])
  return { sql, values: [0, 1].map((index) => arrayOf(parts.map((part) => part[index] ?? null))) }
}

/**
 * Makes these buckets of the copy equal to the source's, in the copy's open transaction. The right rows wait in a
 * temporary table until every wrong one is gone, since a wrong one may hold a unique value that they need.
 */
export async function mend(comparison: Comparison, buckets: readonly number[]): Promise<void> {
  const { source, copy } = comparison
  const written = copy.table.columns.filter(({ isGenerated }) => !isGenerated).map(({ name }) => name)
  const shared = written.filter((name) => comparison.columns.includes(name)).map(quote)
  const copysOwn = written.filter((name) => !comparison.columns.includes(name)).map(quote)
  const staged = shared.map((_, index) => `c${index}`)
  const list = (table: string, columns: readonly string[]): string[] => columns.map((column) => `${table}.${column}`)

  async function stage(differences: readonly Difference[]): Promise<void> {
    const wanted = differences.filter(({ kind }) => kind !== 'extra')
    const extra = differences.filter(({ kind }) => kind === 'extra').map((difference) => difference.copy)
    const select = `SELECT ${list('t', shared).join()} FROM ${rowsOf(source.table)} t, ${PLACES} WHERE ${AT_PLACES}`
    const places = wanted.map((difference) => difference.source)
    const rows = await source.session.run(atPlaces(`${select} ORDER BY places.number`, places))
    const lines = rows.map((row, index) => {
      const fields = row.map((value) => (value === null ? NULL_FIELD : toField(value)))
      return `${[wanted[index]?.copy ?? `${NULL_FIELD}\t${NULL_FIELD}`, ...fields].join('\t')}\n`
    })
    await copy.session.run(
      atPlaces(`DELETE FROM ${rowsOf(copy.table)} t USING ${PLACES} WHERE ${AT_PLACES}`, extra),
      ...(lines.length > 0 ? [{ sql: 'COPY pg_temp.mended FROM STDIN', copy: lines.join('') }] : []),
    )
  }

  await copy.session.run(
    `SET LOCAL session_replication_role = replica`,
    `CREATE TEMP TABLE mended (relation, place, ${staged.join()}) ON COMMIT DROP
      AS SELECT tableoid, ctid, ${shared.join()} FROM ${rowsOf(copy.table)} WITH NO DATA`,
  )
  const waiting: Difference[] = []
  for await (const difference of comparison.differences(buckets)) {
    if (waiting.push(difference) === ROWS_AT_ONCE) await stage(waiting.splice(0))
  }
  await stage(waiting)
  const insert = (columns: readonly string[]): string =>
    `INSERT INTO ${quoteTable(copy.table)} (${columns.join()}) OVERRIDING SYSTEM VALUE`
  const key = copy.table.columns.filter(({ isKey }) => isKey).map(({ name }) => quote(name))
  if (keepsDeleted(copy, source) && comparison.areKeyed) {
    const missing = `SELECT ${key.map((name) => staged[shared.indexOf(name)]).join()} FROM pg_temp.mended`
    await copy.session.run(
      `DELETE FROM ${rowsOf(copy.table)} WHERE ${DELETED_AT} IS NOT NULL AND (${key.join()}) IN (${missing})`,
    )
  }
  await copy.session.run(
    // Counting makes the DELETE end before the INSERT begins.
    `WITH gone AS (
      DELETE FROM ${rowsOf(copy.table)} t USING pg_temp.mended m WHERE t.ctid = m.place AND t.tableoid = m.relation
      RETURNING ${[...list('m', staged), ...list('t', copysOwn)].join()})
    ${insert([...shared, ...copysOwn])} SELECT * FROM gone WHERE (SELECT count(*) FROM gone) > 0`,
    `${insert(shared)} SELECT ${staged.join()} FROM pg_temp.mended WHERE place IS NULL`,
  )
}
