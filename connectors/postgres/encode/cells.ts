// Fields matched to columns, each with the function that writes its values.
import { BadRecordError, copyNothing, LogicalName, messageOf, type Copier, type Value } from '../../../sdk/index.ts'
import { NULL_FIELD, toField } from '../copy-text.ts'
import { alterType, hintWith, type Alterable } from '../hints.ts'
import { columnSpelling, literal, quote, quoteTable, type QualifiedName } from '../names.ts'
import type { Options } from '../options.ts'
import { holds, isInteger, sqlType, typeText, unlimited, widened, type SqlType } from '../sql-type.ts'
import type { FieldDefault, Plan, PlannedColumn, TargetColumn } from '../target.ts'
import { columnForSchema, columnNameForValue } from './column-type.ts'
import { copierFor } from './copying.ts'
import { hidesDefault } from './debezium-losses.ts'
import { Inexact } from './exactness.ts'
import type { Field } from './fields.ts'
import { valueText } from './value-text.ts'

export interface Cell extends Field {
  readonly column: TargetColumn
  readonly isKey: boolean
  /** Whether its values are of a kind that a placeholder can stand in for. */
  readonly mayBeUnavailable: boolean
  /** The value as one field of a COPY line. */
  readonly write: (value: Value) => string
  /** Spares most values being built. */
  readonly copy: Copier
}

/**
 * The column for a field: one with its very name, or else one that is no other field's, and differs in letter case or
 * was this field's before it was renamed.
 */
export function columnFinder(
  plan: Plan,
  names: readonly string[],
  { letterCase }: Options,
): (name: string) => PlannedColumn | undefined {
  const wanted = (name: string): string => columnSpelling(name, letterCase === 'lower' ? 'lower' : 'exact')
  const taken = new Set(names.map(wanted))
  const exact = new Map(plan.columns.map((column) => [column.name, column]))
  const spare = letterCase === 'flexible' ? plan.columns.filter((column) => !taken.has(column.name)) : []
  const loose = new Map(spare.map((column) => [column.name.toLowerCase(), column]))
  return (name) =>
    exact.get(wanted(name)) ??
    loose.get(wanted(name.toLowerCase())) ??
    spare.find(({ formerField }) => formerField === name)
}

// eslint-disable-next-line no-control-regex -- the zero character is the one that Postgres cannot store
const NEEDS_CARE = /[\\\t\n\r\u0000\ud800-\udfff]/
const HALF_A_PAIR = /\p{Surrogate}/u

function careful(text: string, column: TargetColumn, { stripsNul, coercesValues }: Options): string {
  if (!coercesValues && HALF_A_PAIR.test(text)) {
    throw new BadRecordError('The text holds half of a surrogate pair, which UTF-8 cannot spell', {
      hint: 'Correct the value at its source. inexact.value.handling=coerce would store U+FFFD in its place.',
    })
  }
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

/** Says what to do about a value that its column would change. */
function cure(error: Inexact, { table, planned }: CellRequest, column: TargetColumn, { showsValues }: Options): string {
  if (planned?.enum && error.label !== undefined) {
    const label = literal(showsValues ? error.label : '<label>')
    const alter = `ALTER TYPE ${planned.enum.type}`
    return hintWith("Give the enum the source's label, then restart the task.", [
      ['If the label is new', `${alter} ADD VALUE ${label}`],
      ['If it took the place of another', `${alter} RENAME VALUE '<old label>' TO ${label}`],
    ])
  }
  const { declared, type } = column
  const wanted = error.fits
    ? error.fits
    : declared && !holds(type, declared)
      ? declared
      : (unlimited(type) ?? sqlType('text'))
  const advice = 'Give the column a type that holds the value, then restart the task.'
  const loss = 'inexact.value.handling=coerce would store a changed value instead.'
  return hintWith(`${advice} ${loss}`, planned ? [['To change the type', alterType(table, column.name, wanted)]] : [])
}

/** What the column may be widened to, unasked, to hold a value that it would change. */
function widerType({ type, declared, needs }: TargetColumn, connector: string | null): SqlType | null {
  const current = needs ?? type
  const asDeclared = declared && widened(current, declared)
  // A source's column may have grown although its schema does not show it. With no schema, the scale decodes the value.
  const mayHaveGrown = connector !== null && (declared !== null || current.name === 'varchar')
  if (asDeclared || !mayHaveGrown) return asDeclared
  return isInteger(current) && declared?.name === 'numeric' ? { ...declared, modifiers: [] } : unlimited(current)
}

/** The column must be widened, and the record encoded again. */
export class TooNarrow extends Error {
  readonly column: string
  readonly needs: SqlType

  constructor(table: QualifiedName, column: TargetColumn, needs: SqlType) {
    super('The column is too narrow')
    this.column = columnLabel(table, column)
    this.needs = needs
  }
}

/** What one schema's values need says nothing about those of a later schema, which may have narrowed the column. */
function columnLabel(table: QualifiedName, { name, declared }: Pick<TargetColumn, 'name' | 'declared'>): string {
  return `${quoteTable(table)}.${quote(name)} ${declared ? typeText(declared) : ''}`
}

function writer(request: CellRequest, column: TargetColumn, connector: string | null, options: Options): Cell['write'] {
  const { field, planned, table } = request
  const { replacesNullWithDefault, widensColumns } = options
  const labels = planned?.enum?.labels
  const text = valueText(field.schema, column.needs ?? column.type, {
    ...options,
    connector,
    labels,
    leastField: planned?.leastField,
    isKey: request.isKey,
  })
  const fallback = replacesNullWithDefault ? (field.schema?.defaultValue ?? null) : null
  // The digits of a number need no care, unless they are written as bytes.
  const isBytea = column.type.name === 'bytea'
  return (given) => {
    const value = given ?? fallback
    if (value === null) return NULL_FIELD
    try {
      const written = text(value)
      const isNumber = typeof value === 'bigint' || typeof value === 'number'
      return (isNumber && !isBytea) || !NEEDS_CARE.test(written) ? written : careful(written, column, options)
    } catch (error) {
      const wider = error instanceof Inexact && error.isTooFine && widensColumns && widerType(column, connector)
      if (wider) throw new TooNarrow(table, column, wider)
      const hint = error instanceof Inexact ? cure(error, request, column, options) : (error as BadRecordError).hint
      const message = `Column ${quote(column.name)} of ${quoteTable(table)}: ${messageOf(error)}`
      throw new BadRecordError(message, { cause: error, hint })
    }
  }
}

/**
 * Debezium declares a default that is a function as its type's zero, which a time zone may have shifted, and passes on
 * the name of a function that takes no brackets, or the text of a cast. False is left out: next to no boolean has a function for its default.
 */
const STAND_IN =
  /^(|[-0.:]+Z?|\{\}|\\x|(1970-01-01|1969-12-31).*|P[0YMDTHS.]+|CURRENT_\w+|(SESSION_|SYSTEM_)?USER|LOCALTIME\w*|\(.*\)::.*)$/

function defaultOf({ schema }: Field, type: SqlType, connector: string | null, options: Options): FieldDefault | null {
  const value = schema?.defaultValue ?? null
  if (value === null) return null
  try {
    const text = valueText(schema, type, { ...options, connector, coercesValues: true })(value)
    return text.includes('\0') ? null : { text, mayStandIn: typeof value !== 'boolean' && STAND_IN.test(text) }
  } catch {
    // A default that cannot be written is no reason to refuse rows that do not use it.
    return null
  }
}

export interface CellRequest {
  readonly table: Alterable
  readonly field: Field
  readonly isKey: boolean
  readonly planned: PlannedColumn | undefined
  /** Decides the type of a new column for a field with no schema. */
  readonly sample: Value
  /** What columns were found to need, by {@link columnLabel}. */
  readonly needs?: ReadonlyMap<string, SqlType>
}

/** The name of a field's column, whether that exists or is to be created. A Postgres source's names stay as they are. */
export function columnName(
  { field, planned }: Pick<CellRequest, 'field' | 'planned'>,
  connector: string | null,
  options: Options,
): string {
  const keepsCase = options.isReplica && connector === 'postgresql'
  return planned?.name ?? columnSpelling(field.name, keepsCase ? 'exact' : options.letterCase)
}

export function makeCell(request: CellRequest, connector: string | null, options: Options): Cell {
  const { field, isKey, planned, sample } = request
  const { schema } = field
  if (field.name === '' || field.name.includes('\0')) {
    throw new BadRecordError("A field's name is empty or holds a zero character, so it can name no column")
  }
  const knowsDebezium = options.createsDebeziumTypes || options.timestampFields.has(field.name)
  const asked = schema && columnForSchema(schema, { knowsDebezium, connector })
  // json has no equality, so it cannot be a key.
  const declared = isKey && asked?.name === 'json' ? { ...asked, name: 'jsonb' } : asked
  const name = columnName(request, connector, options)
  const type = planned?.type ?? declared ?? sqlType(columnNameForValue(sample, isKey))
  const fieldDefault = defaultOf(field, type, connector, options)
  const needs = request.needs?.get(columnLabel(request.table, { name, declared }))
  const column: TargetColumn = {
    name,
    type,
    declared,
    isRequired: options.createsNotNull && schema?.optional === false,
    ...(name !== field.name && { field: field.name }),
    ...(fieldDefault && { default: fieldDefault }),
    ...(connector === 'postgresql' && schema && hidesDefault(schema) && { hidesDefault: true }),
    ...(schema?.optional === false && { isNotNull: true }),
    ...(needs && { needs }),
  }
  return {
    name: field.name,
    schema,
    ...(field.read && { read: field.read }),
    column,
    isKey,
    mayBeUnavailable:
      schema === null || (/^(string|bytes|array|map)$/.test(schema.type) && schema.name !== LogicalName.decimal),
    write: writer(request, column, connector, options),
    copy: planned?.enum ? copyNothing : copierFor(schema, needs ?? type, { ...options, isKey }),
  }
}
