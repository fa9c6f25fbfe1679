// Debezium's schema-change topic, as columns that a table should have.
import { isList, isStruct, type Encoded, type PlanLookup, type SinkRecord, type Struct } from '../../../sdk/index.ts'
import type { Value } from '../../../sdk/index.ts'
import { columnSpelling } from '../names.ts'
import type { Options } from '../options.ts'
import { sqlType, type SqlType } from '../sql-type.ts'
import type { Plan, RowTarget, Shape } from '../target.ts'
import { columnFinder } from './cells.ts'
import { numeric, varchar } from './column-type.ts'
import { isWanted } from './fields.ts'
import { nameTable } from './table-name.ts'

/** Only the types whose wire form no setting changes. A column of another type is added with its first row. */
const PLAIN_TYPES = new Map([
  ['SMALLINT', 'int2'],
  ['MEDIUMINT', 'int4'],
  ['INT', 'int4'],
  ['INTEGER', 'int4'],
  ['INT UNSIGNED', 'int8'],
  ['BIGINT', 'int8'],
  ['DOUBLE', 'float8'],
  ['BINARY_DOUBLE', 'float8'],
  ['TEXT', 'varchar'],
  ['MEDIUMTEXT', 'varchar'],
  ['LONGTEXT', 'varchar'],
  ['CLOB', 'varchar'],
  ['NCLOB', 'varchar'],
])

function structs(value: Value | undefined): Struct[] {
  return isList(value) ? value.filter(isStruct) : []
}

function declaredType({ typeName, length, scale }: Struct): SqlType | undefined {
  const name = typeof typeName === 'string' ? typeName.toUpperCase() : ''
  if (/^N?VARCHAR2?$/.test(name)) return varchar(Number(length))
  if (/^(DECIMAL|NUMERIC|NUMBER)$/.test(name)) return numeric(Number(length), Number(scale ?? NaN))
  const plain = PLAIN_TYPES.get(name)
  return plain === undefined ? undefined : sqlType(plain)
}

/** Whether a column that is added gives a value to the rows that are there. */
function fillsRows({ optional, defaultValueExpression, generated }: Struct): boolean {
  return optional === false || generated === true || (defaultValueExpression ?? null) !== null
}

export function encodeSchemaChange(
  { value, topic }: SinkRecord,
  plan: PlanLookup<Shape, Plan>,
  options: Options,
): Encoded<RowTarget>[] {
  if (!isStruct(value) || !isStruct(value.source)) return []
  const source = value.source
  const alterations = structs(value.tableChanges).filter((change) => change.type === 'ALTER')
  return alterations.flatMap(({ id, table: definition }) => {
    // The id is `"db"."table"`, or after a rename the new one and the old one with a comma between.
    const table = typeof id === 'string' ? /"([^"]+)"(?:,|$)/.exec(id)?.[1] : undefined
    if (table === undefined || !isStruct(definition)) return []
    const named = nameTable({ topic, source: { ...source, table } }, options)
    const fields = structs(definition.columns).flatMap((column) => {
      const type = declaredType(column)
      const { name } = column
      return type && typeof name === 'string' && isWanted(name, topic, options)
        ? [{ name, type, fillsRows: fillsRows(column) }]
        : []
    })
    const names = fields.map((field) => field.name)
    const found = plan(named.shape)
    const columnOf = columnFinder(found, names, options)
    const all = structs(definition.columns).flatMap(({ name }) => (typeof name === 'string' ? name : []))
    const kept = new Set(all.map(columnFinder(found, all, options)))
    const mayBeRename = found.columns.some((column) => !kept.has(column))
    // A column that is there counts as settled, so one whose rows need a decision is left to its first row.
    const settled = fields.filter(({ name, fillsRows }) => columnOf(name) ?? !(fillsRows || mayBeRename))
    const columns = settled.map(({ name, type }) => ({
      name: columnOf(name)?.name ?? columnSpelling(name, options.letterCase),
      type,
      declared: type,
      isRequired: false,
    }))
    const target = { table: found.table, columns, key: [], primaryKey: null, source: named.source }
    return [{ target: { action: 'alter' as const, ...target }, key: '', data: '' }]
  })
}
