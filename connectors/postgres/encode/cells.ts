// Fields matched to columns, each with the function that writes its values.
import { BadRecordError, LogicalName, messageOf, type Value } from '../../../sdk/index.ts'
import { NULL_FIELD, toField } from '../copy-text.ts'
import { quote, spelling } from '../names.ts'
import type { Options } from '../options.ts'
import { sqlType } from '../sql-type.ts'
import type { Plan, PlannedColumn, TargetColumn } from '../target.ts'
import { columnForSchema, columnNameForValue } from './column-type.ts'
import type { Field } from './fields.ts'
import { valueText } from './value-text.ts'

export interface Cell extends Field {
  readonly column: TargetColumn
  readonly isKey: boolean
  /** Whether its values are of a kind that a placeholder can stand in for. */
  readonly mayBeUnavailable: boolean
  /** The value as one field of a COPY line. */
  readonly write: (value: Value) => string
}

/** The column for a field: one with its very name, or else one that differs in letter case and is no other field's. */
export function columnFinder(
  plan: Plan,
  names: readonly string[],
  { letterCase }: Options,
): (name: string) => PlannedColumn | undefined {
  const wanted = (name: string): string => spelling(name, letterCase === 'lower' ? 'lower' : 'exact')
  const taken = new Set(names.map(wanted))
  const exact = new Map(plan.columns.map((column) => [column.name, column]))
  const spare = letterCase === 'flexible' ? plan.columns.filter((column) => !taken.has(column.name)) : []
  const loose = new Map(spare.map((column) => [column.name.toLowerCase(), column]))
  return (name) => exact.get(wanted(name)) ?? loose.get(wanted(name).toLowerCase())
}

// eslint-disable-next-line no-control-regex -- the zero character is the one that Postgres cannot store
const NEEDS_CARE = /[\\\t\n\r\u0000]/

function careful(text: string, column: TargetColumn, stripsNul: boolean): string {
  if (stripsNul) {
    const holdsJson = !column.type.isArray && (column.type.name === 'jsonb' || column.type.name === 'json')
    const kept = holdsJson ? text.replace(/\\(?:u0000|(\\))/g, (_, slash?: string) => (slash ? '\\\\' : '')) : text
    return toField(kept.replaceAll('\0', ''))
  }
  if (text.includes('\0')) {
    throw new BadRecordError('Postgres cannot store a zero character in text. nul.handling=strip would remove it')
  }
  return toField(text)
}

function writer(field: Field, column: TargetColumn, connector: string | null, options: Options): Cell['write'] {
  const { binaryText, wallClockZone, replacesNullWithDefault, stripsNul } = options
  const text = valueText(field.schema, column.type, { binaryText, wallClockZone, connector })
  const fallback = replacesNullWithDefault ? (field.schema?.defaultValue ?? null) : null
  // The digits of a number need no care, unless they are written as bytes.
  const isBytea = column.type.name === 'bytea'
  return (given) => {
    const value = given ?? fallback
    if (value === null) return NULL_FIELD
    try {
      const written = text(value)
      const isNumber = typeof value === 'bigint' || typeof value === 'number'
      return (isNumber && !isBytea) || !NEEDS_CARE.test(written) ? written : careful(written, column, stripsNul)
    } catch (error) {
      throw new BadRecordError(`Column ${quote(column.name)}: ${messageOf(error)}`, { cause: error })
    }
  }
}

export interface CellRequest {
  readonly field: Field
  readonly isKey: boolean
  readonly planned: PlannedColumn | undefined
  /** Decides the type of a new column for a field with no schema. */
  readonly sample: Value
}

export function makeCell(request: CellRequest, connector: string | null, options: Options): Cell {
  const { field, isKey, planned, sample } = request
  const { schema } = field
  if (field.name === '' || field.name.includes('\0')) {
    throw new BadRecordError("A field's name is empty or holds a zero character, so it can name no column")
  }
  const knowsDebezium = options.createsDebeziumTypes || options.timestampFields.has(field.name)
  const declared = schema && columnForSchema(schema, { knowsDebezium, connector })
  const column = {
    name: planned?.name ?? spelling(field.name, options.letterCase),
    type: planned?.type ?? declared ?? sqlType(columnNameForValue(sample, isKey)),
    declared,
    isRequired: options.createsNotNull && schema?.optional === false,
  }
  return {
    name: field.name,
    schema,
    ...(field.read && { read: field.read }),
    column,
    isKey,
    mayBeUnavailable:
      schema === null || (/^(string|bytes|array|map)$/.test(schema.type) && schema.name !== LogicalName.decimal),
    write: writer(field, column, connector, options),
  }
}
