// Canal's flat messages, each of which holds the rows of one binlog event.
import { BadRecordError, messageOf } from '../../faults.ts'
import { stringifyJson } from '../../json/index.ts'
import { readableText } from '../../logical/index.ts'
import { perText } from '../../per-text.ts'
import type { StructSchema } from '../../schema.ts'
import { getField, isList, isStruct, setField, type Struct, type Value } from '../../value.ts'
import type { Operation, RowChange } from '../row-change.ts'
import { namesIn, rowChange, textOf, updateChanges, type Message } from './message.ts'
import { mysqlColumn, type MysqlColumn } from './mysql-text.ts'
import { erasesOneTable } from './statements.ts'

const OPERATIONS = new Map<Value | undefined, Operation>([
  ['INIT', 'read'],
  ['INSERT', 'create'],
  ['UPDATE', 'update'],
  ['DELETE', 'delete'],
])

interface Table {
  readonly columns: ReadonlyMap<string, MysqlColumn>
  readonly rowSchema: StructSchema
  readonly keySchema: StructSchema
}

interface Declared {
  readonly types: Struct
  readonly keyNames: readonly string[]
  readonly row: Struct
}

/** Flink writes the format with nothing but its rows and their type. */
function isBare(value: Struct): boolean {
  return (
    isList(value.data) &&
    OPERATIONS.has(value.type) &&
    Object.keys(value).every((name) => /^(data|old|type)$/.test(name))
  )
}

export function isCanal(value: Struct): boolean {
  if (typeof value.type !== 'string') return false
  if (typeof value.isDdl === 'boolean' && 'database' in value) return true
  return isBare(value) || (isList(value.data) && OPERATIONS.has(value.type) && 'database' in value && 'table' in value)
}

const tableOf = perText((_, { types, keyNames, row }: Declared): Table => {
  const columns = new Map(Object.keys(row).map((name) => [name, mysqlColumn(textOf(getField(types, name)) ?? 'text')]))
  const structOf = (names: readonly string[]): StructSchema => ({
    type: 'struct',
    optional: true,
    fields: names.flatMap((name) => {
      const schema = columns.get(name)?.schema
      return schema ? [{ name, schema }] : []
    }),
  })
  return { columns, rowSchema: structOf([...columns.keys()]), keySchema: structOf(keyNames) }
})

function typedRow(row: Struct, { columns }: Table): Struct {
  const typed: Struct = {}
  for (const [name, { read }] of columns) {
    const value = getField(row, name) ?? null
    try {
      setField(typed, name, value === null ? null : read(readableText(value, null)))
    } catch (error) {
      throw new BadRecordError(`The column "${name}" does not fit its mysqlType. ${messageOf(error)}`, { cause: error })
    }
  }
  return typed
}

export function readCanal(value: Struct): RowChange[] {
  const { type, data, old, mysqlType: types, database = null, table: name = null } = value
  const source = { format: 'canal', connector: 'mysql', db: database, table: name }
  const untyped: Message = { source, position: null, keyNames: namesIn(value.pkNames) }
  // A table that is made again under its name must not get the earlier rows back.
  if (type === 'TRUNCATE' || erasesOneTable(value)) return [rowChange(untyped, 'truncate', null, null)]
  const operation = OPERATIONS.get(type)
  if (data === null || (operation === undefined && (!isList(data) || data.length === 0))) return []
  if (operation === undefined || !isList(data) || !data.every(isStruct)) {
    throw new BadRecordError("Canal's type must be INSERT, UPDATE or DELETE, with a list of rows in its data")
  }
  const declaration = isStruct(types) ? stringifyJson([types, untyped.keyNames]) : ''
  return data.flatMap((given, index) => {
    const table = isStruct(types)
      ? tableOf(`${declaration}${Object.keys(given).join('\0')}`, { types, keyNames: untyped.keyNames, row: given })
      : null
    const message = table ? { ...untyped, rowSchema: table.rowSchema, keySchema: table.keySchema } : untyped
    const image = (row: Struct): Struct => (table ? typedRow(row, table) : row)
    if (operation === 'delete') return rowChange(message, operation, image(given), null)
    if (operation !== 'update') return rowChange(message, operation, null, image(given))
    const former = isList(old) ? old[index] : null
    return updateChanges(message, isStruct(former) ? image({ ...given, ...former }) : null, image(given))
  })
}
