// The first write of an opened sink. Every history begins or goes on here at once, so that none waits for its table to change.
import { FatalError } from '../../../sdk/index.ts'
import type { Table } from '../database/catalog.ts'
import { MIRROR_NAME_FORMAT } from '../ddl/naming.ts'
import { parseTableName, quoteTable, type QualifiedName, type TableName } from '../names.ts'
import type { Options } from '../options.ts'
import { historyOf } from './names.ts'
import type { Attempt } from './recorder.ts'
import { reconcile } from './sql.ts'
import { sourceName, writtenTables, type TableParts } from './tables.ts'
import { momentAt, type Moment } from './timeline.ts'

interface Found {
  readonly table: Table
  readonly source: string
  /** Whether the connector has written to it. If not, it has had its rows all along. */
  readonly isWritten: boolean
}

/** Where the copy of a listed table is, if its name alone says that. */
function copyOf(entry: string, { tableNameFormat }: Options): TableName[] {
  const [name = '', schema = null] = entry.replaceAll('"', '').split('.').reverse()
  if (tableNameFormat === null) return [{ schema: schema === 'public' ? null : schema, name }]
  return tableNameFormat === MIRROR_NAME_FORMAT ? [{ schema, name }] : []
}

async function findTables({ tables }: Attempt, { states, options }: TableParts): Promise<Found[]> {
  const written = [
    ...[...tables.all.values()].map(({ table, listedAs }) => ({ name: table, source: listedAs })),
    ...writtenTables(states).flatMap(([name, { sources }]) =>
      ['', ...Object.keys(sources)].map((label) => ({
        name: parseTableName(name) as QualifiedName,
        source: sourceName(label),
      })),
    ),
  ].filter(({ name, source }) => tables.listing(name, source) !== undefined)
  const named = options.history?.tables.flatMap((source) => copyOf(source, options).map((name) => ({ name, source })))
  const [asked, found] = [new Set<string>(), new Map<string, Found>()]
  for (const [index, { name, source }] of [...written, ...(named ?? [])].entries()) {
    const table = asked.has(quoteTable(name)) ? null : await tables.describe(name)
    asked.add(quoteTable(name))
    const top = table && (await tables.topOf(table))
    if (top && !found.has(quoteTable(top))) {
      found.set(quoteTable(top), { table: top, source, isWritten: index < written.length })
    }
  }
  for (const name of tables.all.keys()) if (!found.has(name)) tables.all.delete(name)
  return [...found.values()]
}

async function firstWithRows({ transaction, tables }: Attempt, found: readonly Found[]): Promise<Table | undefined> {
  for (const { table } of found) {
    for (const each of [table, await tables.describe(historyOf(table))]) {
      if (each && (await transaction.flush({ sql: `SELECT FROM ${quoteTable(each)} LIMIT 1` })).length > 0) return each
    }
  }
  return undefined
}

/** With nothing left of the past, it is built anew from the topics. */
async function prepareForReplay(attempt: Attempt, found: readonly Found[]): Promise<void> {
  const { transaction, timeline, tables } = attempt
  const filled = await firstWithRows(attempt, found)
  if (!filled) {
    transaction.add([timeline.restart()])
    tables.all.clear()
  } else if (timeline.clock.floor === null) {
    const finding = `The offsets were moved before the history had recorded a transaction, and ${quoteTable(filled)} has rows`
    throw new FatalError(`${finding}, so changes that are read again cannot be told from new ones`, {
      hint:
        'Leave history.tables unset until the connector has caught up. Or empty the listed tables and their histories, and ' +
        'reset the offsets, to have both built from the topics.',
    })
  }
}

export async function startHistories(attempt: Attempt, parts: TableParts): Promise<void> {
  const { transaction, timeline, tables } = attempt
  const { clock } = timeline
  const found = await findTables(attempt, parts)
  if (clock.isReplaying) await prepareForReplay(attempt, found)
  const now = (): Moment => timeline.outside(null, true)
  for (const { table, source, isWritten } of found) {
    const name = quoteTable(table)
    const start = !clock.isReplaying && { start: isWritten ? now : () => momentAt(null) }
    const hadHistory = tables.all.has(name)
    const differs = await tables.fit(table, { source, ...start })
    const tracked = tables.all.get(name)
    if (!tracked || !(differs || (hadHistory && clock.hasGap))) continue
    if (clock.isReplaying) tables.setBehind(name, true)
    else if (!tracked.isBehind) transaction.add(reconcile(tracked, now()))
  }
  clock.hasGap = false
}
