import { BadRecordError, FatalError, fillTemplate, templateProblem, type Struct } from '../../../sdk/index.ts'
import { clip } from '../names.ts'
import type { Options } from '../options.ts'
import type { Shape } from '../target.ts'

/** Where a record comes from, as far as that decides its table. */
export interface Origin {
  readonly topic: string
  /** The `source` block of a change event. */
  readonly source: Struct | null
}

export interface NamedTable {
  readonly shape: Shape
  /** Set if another origin could come to the same name without the user meaning it to. */
  readonly source: string | null
}

const VARIABLES = ['topic', 'source.name', 'source.connector', 'source.db', 'source.schema', 'source.table']

// No identifier holds this character, so it can stand for the dots that separate names.
const SEPARATOR = '\0'

export function tableFormatProblem(format: string): string | undefined {
  return format === '' ? 'The format is empty' : templateProblem(format, VARIABLES)
}

export function needsSource(format: string | null): boolean {
  return format?.includes('${source.') ?? false
}

function sourceText(source: Struct | null, field: string): string | undefined {
  const value = source?.[field]
  return typeof value === 'string' && value !== '' ? value : undefined
}

function checked(name: string): string {
  if (name === '' || name.includes(SEPARATOR)) throw new BadRecordError("A table's name is empty, or holds a zero byte")
  return name
}

function mapped(topic: string, { tablesByTopic }: Options): string[] {
  const name = tablesByTopic.get(topic)
  if (name !== undefined) return name.split('.')
  throw new FatalError(`The topic ${topic} has no table`, { hint: 'Add it to topics.to.tables.mapping.' })
}

function formatted(format: string, { topic, source }: Origin, options: Options): string[] {
  if (options.tablesByTopic.size > 0) return mapped(topic, options)
  const dot = { kept: '.', underscores: '_', separators: SEPARATOR }[options.topicDots]
  const text = fillTemplate(format.replaceAll(/\.(?![^${]*\})/g, SEPARATOR), (name) => {
    if (name === 'topic') return topic.replaceAll('.', dot)
    const value = sourceText(source, name.slice('source.'.length))
    if (value !== undefined) return checked(value)
    throw new BadRecordError(`The table's name needs \${${name}}, which this record does not have`)
  })
  return options.normalizesTableNames ? [text.replace(/\W/gu, '_')] : text.split(SEPARATOR)
}

/** Stands in the sink's own tables, so its form is a promise. */
export function sourceLabel({ topic, source }: Origin): string {
  const parts = ['db', 'schema', 'table'].flatMap((field) => sourceText(source, field) ?? [])
  return sourceText(source, 'table') === undefined ? `topic ${topic}` : `table ${parts.join('.')}`
}

/** A Postgres source's schemas are kept, but for `public`, whose tables are looked for on the search path. */
function namedAfterSource(origin: Origin): NamedTable {
  const source = sourceLabel(origin)
  const name = checked(sourceText(origin.source, 'table') ?? origin.topic)
  if (origin.source?.connector !== 'postgresql') return { shape: { table: { schema: null, name } }, source }
  const schema = checked(sourceText(origin.source, 'schema') ?? 'public')
  return { shape: { table: { schema: schema === 'public' ? null : schema, name }, source, keepsCase: true }, source }
}

export function nameTable(origin: Origin, options: Options): NamedTable {
  if (options.tableNameFormat === null) return namedAfterSource(origin)
  const parts = formatted(options.tableNameFormat, origin, options)
  const whole = parts.join('.')
  // As in SQL, the first of three parts is the database.
  const [schema, name = whole] = parts.length === 2 || parts.length === 3 ? parts.slice(-2) : []
  const isShortened = parts.length === 3 || clip(name) !== name
  return {
    shape: { table: { schema: schema === undefined ? null : checked(schema), name: checked(name) } },
    source: isShortened ? `name ${whole}` : null,
  }
}
