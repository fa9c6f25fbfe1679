import { FatalError } from '../../sdk/index.ts'
import type { Table } from './database.ts'

export interface Pair {
  readonly source: Table
  readonly copy: Table | undefined
}

export const fullName = ({ schema, name }: Table): string => `${schema}.${name}`

/** As it is spelled, or else in lower case, as SQL would read it. */
function find(tables: readonly Table[], given: string): Table | undefined {
  const named = (name: string): Table | undefined =>
    tables.find((table) => fullName(table) === name) ?? tables.find((table) => table.isVisible && table.name === name)
  return named(given.trim()) ?? named(given.trim().toLowerCase())
}

/** Finds each table's copy: the one named after `=`, or the same name in the same schema, or on the search path. */
export function pairTables(wanted: readonly string[], sources: readonly Table[], copies: readonly Table[]): Pair[] {
  const pair = (source: Table): Pair => ({ source, copy: find(copies, fullName(source)) ?? find(copies, source.name) })
  if (wanted.length === 0) return sources.filter(({ isPartition }) => !isPartition).map(pair)
  return wanted.map((given) => {
    const [sourceName = '', copyName] = given.split('=')
    const source = find(sources, sourceName)
    if (!source) throw new FatalError(`The source has no table ${sourceName}`)
    return copyName === undefined ? pair(source) : { source, copy: find(copies, copyName) }
  })
}
