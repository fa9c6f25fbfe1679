import { FatalError } from '../../../sdk/index.ts'
import { fullName } from '../ddl/description.ts'
import type { QualifiedName, TableName } from '../names.ts'
import type { Table } from './tables.ts'

/** Finds a source table's copy among the copy's tables. */
export type Pairing = (source: QualifiedName & { readonly oid: number }, copies: readonly Table[]) => Table | undefined

/** As it is spelled, or else in lower case, as SQL would read it. */
function find(tables: readonly Table[], given: string): Table | undefined {
  const named = (name: string): Table | undefined =>
    tables.find((table) => fullName(table) === name) ?? tables.find((table) => table.isVisible && table.name === name)
  return named(given.trim()) ?? named(given.trim().toLowerCase())
}

export function findSource(tables: readonly Table[], given: string): Table {
  const table = find(tables, given)
  if (table) return table
  throw new FatalError(`The source has no table ${given}`)
}

/** The same name in the same schema, or on the search path. */
export const byLikeName: Pairing = (source, copies) => find(copies, fullName(source)) ?? find(copies, source.name)

export function byName(nameOf: (source: QualifiedName) => TableName): Pairing {
  return (source, copies) => {
    const { schema, name } = nameOf(source)
    return find(copies, schema === null ? name : fullName({ schema, name }))
  }
}

/** Reads tables given as `source` or `source=copy`. Those with no copy named are paired as usual. */
export function readWanted(
  wanted: readonly string[],
  sources: readonly Table[],
  usual: Pairing,
): { tables: Table[]; pairing: Pairing } {
  const pairs = wanted
    .map((given) => given.split('='))
    .map(([source = '', copy]) => ({ table: findSource(sources, source), copy }))
  return {
    tables: pairs.map(({ table }) => table),
    pairing(source, copies) {
      const named = pairs.find(({ table }) => table.oid === source.oid)?.copy
      return named === undefined ? usual(source, copies) : find(copies, named)
    },
  }
}
