// Where a mirror puts each of the source's tables.
import { fillTemplate } from '../../../sdk/index.ts'
import { clip, type QualifiedName, type TableName } from '../names.ts'
import type { Change, Description } from './description.ts'

export const MIRROR_NAME_FORMAT = '${source.schema}.${source.table}'

export const withSchema = ({ schema, name }: TableName): QualifiedName => ({ schema: schema ?? 'public', name })

export type Naming = (table: QualifiedName) => QualifiedName

/** @param source The rest of a change event's `source` block. */
export function naming(format: string, source: Readonly<Record<string, string>>): Naming {
  const parts = format.split(/\.(?![^${]*\})/)
  return ({ schema, name: table }) => {
    const values: Record<string, string | undefined> = { ...source, schema, table }
    const names = parts.map((part) =>
      clip(fillTemplate(part, (variable) => values[variable.slice('source.'.length)] ?? '')),
    )
    return withSchema({ schema: names.at(-2) ?? null, name: names.at(-1) ?? '' })
  }
}

export function renamed({ before, after, isRefilled }: Change, nameOf: Naming): Change {
  const rename = (object: Description | null): Description | null =>
    object?.kind === 'table'
      ? { ...object, ...nameOf(object), parents: object.parents.map((parent) => ({ ...parent, ...nameOf(parent) })) }
      : object
  return { before: rename(before), after: rename(after), isRefilled }
}
