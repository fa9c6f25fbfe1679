import { FabricMessage, type FabricSchema, type FabricTableChange, type KnownFabricMessage } from '../fabric/index.ts'
import type { SinkRecord } from '../record.ts'
import { setField, type Struct, type Value } from '../value.ts'
import type { Operation, RowChange } from './row-change.ts'
import { NO_KEY } from './row-key.ts'
import type { TableChange } from './table-change.ts'

const OPERATIONS = { INSERT: 'create', UPDATE: 'update', DELETE: 'delete' } as const

function sourceOf({ luName, info }: KnownFabricMessage, table: string): Struct {
  return { connector: 'fabric', db: luName, table, ts_ms: BigInt(info.ts) }
}

function image(names: readonly string[], values: readonly Value[] | null | undefined): Struct | null {
  if (values?.length !== names.length) return null
  const row: Struct = {}
  names.forEach((name, index) => setField(row, name, values[index] ?? null))
  return row
}

function rowChange(
  message: KnownFabricMessage & { readonly iid: string },
  operation: Operation,
  table: string,
  body?: FabricTableChange,
): RowChange {
  const { names = [], oldValues, newValues } = body?.dataChange ?? {}
  const key = body?.pk ?? []
  return {
    operation,
    table,
    server: null,
    namespace: null,
    database: message.luName,
    source: sourceOf(message, table),
    before: image(names, oldValues),
    after: operation === 'delete' ? null : image(names, newValues),
    rowSchema: null,
    key: NO_KEY,
    position: null,
    isPartial: operation === 'update',
    isKeyChange: false,
    formerKey: null,
    // A key column that is not published tells no rows apart.
    instance: { id: message.iid, key: key.every((name) => names.includes(name)) ? key : [] },
  }
}

function tableChanges(message: KnownFabricMessage, { tables }: FabricSchema): TableChange[] {
  return tables.map(({ name, updateType, columns }) => ({
    operation: updateType === 'REMOVED' ? 'drop' : 'define',
    table: name,
    database: message.luName,
    source: sourceOf(message, name),
    columns: (columns ?? [])
      .filter((column) => column.updateType !== 'REMOVED')
      .map((column) => ({ name: column.name, type: column.type ?? null, tags: column.tags?.filter(Boolean) ?? [] })),
    removedColumns: (columns ?? []).filter((column) => column.updateType === 'REMOVED').map((column) => column.name),
  }))
}

/**
 * The changes in one of Fabric's messages: none if its `dataType` is unknown. The LU is the `database`, a republished
 * row is a `read`, and DELETE_TABLES is a `truncate` of one instance's part of each table.
 */
export function readFabricChanges(record: SinkRecord): readonly (RowChange | TableChange)[] {
  if (record.value === null) return []
  const message = FabricMessage.fromRecord(record)
  if (!FabricMessage.isKnown(message)) return []
  switch (message.dataType) {
    case 'SCHEMA':
      return tableChanges(message, message.schema)
    case 'SCHEMA_UPDATE':
      return tableChanges(message, message.schemaUpdate)
    case 'DELETE_TABLES':
      return message.deleteTables.tables.map((table) => rowChange(message, 'truncate', table))
    default: {
      const { type, table } = message.tblChange.dataChange
      const operation = message.dataType === 'DATA_REPUBLISH' && type === 'INSERT' ? 'read' : OPERATIONS[type]
      return [rowChange(message, operation, table, message.tblChange)]
    }
  }
}
