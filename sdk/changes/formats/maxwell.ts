// Maxwell's JSON, with keys in either of its forms.
import { BadRecordError } from '../../faults.ts'
import { parseJson } from '../../json/index.ts'
import type { SinkRecord } from '../../record.ts'
import { isList, isStruct, type Struct, type Value } from '../../value.ts'
import { binlogPosition } from '../position.ts'
import type { RowChange } from '../row-change.ts'
import { namesIn, rowChange, textOf, updateChanges, type Message } from './message.ts'

const ROW_TYPES = new Set<Value | undefined>(['insert', 'update', 'delete', 'bootstrap-insert'])
const NOTICE_TYPE = /^(bootstrap-(start|complete)|(table|database)-(create|alter|drop))$/

export function isMaxwell(value: Struct): boolean {
  if (typeof value.database !== 'string' || typeof value.type !== 'string') return false
  return ROW_TYPES.has(value.type)
    ? typeof value.table === 'string' && isStruct(value.data)
    : NOTICE_TYPE.test(value.type)
}

/** A key is `{"database":…,"pk.id":1}` or `[database, table, [{"id":1}]]`, and spells its columns in lower case. */
function foldedKeyNames(given: Value): string[] {
  const key = typeof given === 'string' || given instanceof Uint8Array ? parseJson(given) : given
  if (isStruct(key)) return Object.keys(key).flatMap((name) => (name.startsWith('pk.') ? name.slice(3) : []))
  const columns = isList(key) ? key[2] : null
  return isList(columns) ? columns.flatMap((column) => (isStruct(column) ? Object.keys(column) : [])) : []
}

function keyNames(value: Struct, data: Struct, key: Value): string[] {
  if (isList(value.primary_key_columns)) return namesIn(value.primary_key_columns)
  return foldedKeyNames(key).map((name) =>
    Object.hasOwn(data, name) ? name : (Object.keys(data).find((column) => column.toLowerCase() === name) ?? name),
  )
}

/**
 * For the notice with which Maxwell begins a snapshot of a table with no key: a `read` with no row. Nothing else tells
 * two such snapshots apart, so an encoder gives it to its `ChangeApplier` as a `start` step.
 */
export function snapshotStart({ value, key }: SinkRecord): RowChange | undefined {
  if (!isStruct(value) || value.type !== 'bootstrap-start' || keyNames(value, {}, key).length > 0) return undefined
  const source = { ...sourceOf(value), snapshot: 'start' }
  return rowChange({ source, position: null, keyNames: [] }, 'read', null, null)
}

function sourceOf({ database = null, table = null }: Struct): Struct {
  return { format: 'maxwell', connector: 'mysql', db: database, table }
}

export function readMaxwell(value: Struct, record: SinkRecord): RowChange[] {
  const { type, data, old } = value
  if (!ROW_TYPES.has(type) || !isStruct(data)) return []
  if ('reason' in value) throw new BadRecordError('Maxwell could not send this row, and sent only its key')
  const [file, offset] = textOf(value.position)?.split(':') ?? []
  const message: Message = {
    source: sourceOf(value),
    position: binlogPosition(file, offset),
    keyNames: keyNames(value, data, record.key),
  }
  if (type === 'delete') return [rowChange(message, 'delete', data, null)]
  if (type !== 'update') return [rowChange(message, type === 'insert' ? 'create' : 'read', null, data)]
  if (!isStruct(old)) return updateChanges(message, null, data)
  // With output_nulls=false, a column that has become null is only in `old`.
  const nulled = Object.keys(old).filter((name) => !Object.hasOwn(data, name))
  return updateChanges(
    message,
    { ...data, ...old },
    { ...data, ...Object.fromEntries(nulled.map((name) => [name, null])) },
  )
}
