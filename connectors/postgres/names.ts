import type { LetterCase } from './options.ts'

/** A table as the user names it. With no schema it is looked for on the search path. */
export interface TableName {
  readonly schema: string | null
  readonly name: string
}

export interface QualifiedName extends TableName {
  readonly schema: string
}

const MAX_NAME_BYTES = 63

export function quote(identifier: string): string {
  return `"${identifier.replaceAll('"', '""')}"`
}

export function quoteTable({ schema, name }: TableName): string {
  return schema === null ? quote(name) : `${quote(schema)}.${quote(name)}`
}

/** A string constant, on one line, that reads the same under any setting of the server. */
export function literal(text: string): string {
  const escaped = text.replaceAll("'", "''").replaceAll('\\', '\\\\').replaceAll('\n', '\\n').replaceAll('\r', '\\r')
  return `${escaped.includes('\\') ? 'E' : ''}'${escaped}'`
}

/** As much of a name as Postgres keeps. */
export function clip(name: string, bytes: number = MAX_NAME_BYTES): string {
  if (Buffer.byteLength(name) <= bytes) return name
  return name.slice(0, new TextEncoder().encodeInto(name, new Uint8Array(bytes)).read)
}

/** The name under which a table or column is created. */
export function spelling(name: string, letterCase: LetterCase): string {
  const folds = letterCase === 'lower' || (letterCase === 'flexible' && name === name.toUpperCase())
  return clip(folds ? name.toLowerCase() : name)
}

const SYSTEM_COLUMNS = /^(tableoid|[xc]min|[xc]max|ctid)$/

/** The name under which a column is created. Postgres keeps a few for itself, and those get an underscore. */
export function columnSpelling(name: string, letterCase: LetterCase): string {
  return spelling(name, letterCase).replace(SYSTEM_COLUMNS, '$1_')
}

/** The names under which a table may exist, best first. */
export function spellings(name: string, letterCase: LetterCase): string[] {
  return letterCase === 'flexible' ? [clip(name), clip(name.toLowerCase())] : [spelling(name, letterCase)]
}

/** Splits `schema.table` as SQL does: a dot inside double quotes is part of a name, and a bare name folds. */
export function parseTableName(text: string): TableName {
  const [, first, second] = /^("(?:[^"]|"")+"|[^".]+)(?:\.("(?:[^"]|"")+"|[^".]+))?$/.exec(text) ?? []
  if (first === undefined) throw new Error('Expected a table, or a schema and a table with a dot between them')
  const plain = (part: string): string =>
    part.startsWith('"') ? part.slice(1, -1).replaceAll('""', '"') : part.trim().toLowerCase()
  return second === undefined ? { schema: null, name: plain(first) } : { schema: plain(first), name: plain(second) }
}
