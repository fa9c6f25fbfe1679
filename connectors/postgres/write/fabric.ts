import type { SourceTransaction } from '../../../sdk/index.ts'
import type { Statement } from '../database/statement.ts'
import { quote, quoteTable } from '../names.ts'
import type { Item, RowTarget } from '../target.ts'

/** Rows with no key are looked for within their instance, whose column comes first. */
export function instanceIndex({ fabric, table, key, columns: [instance] }: RowTarget): Statement[] {
  if (fabric === undefined || key.length > 0 || !instance) return []
  return [{ sql: `CREATE INDEX ON ${quoteTable(table)} (${quote(instance.name)})` }]
}

/**
 * Makes a test for the records of a batch, in order. Once a transaction has removed an instance's rows, those that it
 * republishes take no row's place: if they did, two equal rows would become one.
 */
export function needlessFinderTest(): (record: Item) => boolean {
  let purge: { readonly transaction: SourceTransaction | null; readonly tables: Set<string> } | undefined
  return ({ target, transaction }) => {
    const { fabric, action, table } = target as RowTarget
    if (fabric === undefined) return false
    if (purge?.transaction !== transaction) purge = { transaction, tables: new Set() }
    if (fabric === 'purge') purge.tables.add(quoteTable(table))
    return fabric === 'republish' && action === 'leave' && purge.tables.has(quoteTable(table))
  }
}
