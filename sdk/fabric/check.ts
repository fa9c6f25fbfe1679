import { BadRecordError } from '../faults.ts'
import { isList, isStruct, type Struct, type Value } from '../value.ts'

type Member = Value | undefined

function refuse(path: string, expected: string): never {
  throw new BadRecordError(`This is no Fabric message: ${path} must be ${expected}`)
}

function object(value: Member, path: string): Struct {
  return isStruct(value) ? value : refuse(path, 'an object')
}

function list(value: Member, path: string): readonly Value[] {
  return isList(value) ? value : refuse(path, 'a list')
}

function text(value: Member, path: string): string {
  return typeof value === 'string' ? value : refuse(path, 'a string')
}

function name(value: Member, path: string): void {
  if (text(value, path) === '') refuse(path, 'a name')
}

function texts(value: Member, path: string): readonly Value[] {
  const items = list(value, path)
  return items.every((item) => typeof item === 'string') ? items : refuse(path, 'a list of strings')
}

function whole(value: Member, path: string, least: number): number {
  const number = typeof value === 'bigint' || typeof value === 'number' ? Number(value) : NaN
  return Number.isSafeInteger(number) && number >= least ? number : refuse(path, `a whole number from ${least}`)
}

function checkedInfo(value: Member): Struct {
  const info = object(value, 'info')
  name(info.trxId, 'info.trxId')
  const msgNo = whole(info.msgNo, 'info.msgNo', 1)
  return { ...info, ts: whole(info.ts, 'info.ts', 0), msgNo, msgCount: whole(info.msgCount, 'info.msgCount', msgNo) }
}

function checkSchema(value: Member, path: string): void {
  for (const entry of list(object(value, path).tables, `${path}.tables`)) {
    const table = object(entry, `each of ${path}.tables`)
    name(table.name, "a table's name")
    text(table.updateType ?? '', "a table's updateType")
    for (const item of list(table.columns ?? [], "a table's columns")) {
      const column = object(item, 'a column')
      name(column.name, "a column's name")
      text(column.type ?? '', "a column's type")
      text(column.updateType ?? '', "a column's updateType")
      texts(column.tags ?? [], "a column's tags")
      if (typeof (column.isPk ?? false) !== 'boolean') refuse("a column's isPk", 'true or false')
    }
  }
}

function checkValues(values: Member, path: string, count: number, isNeeded: boolean): void {
  const { length } = list(values ?? [], path)
  if (length !== count && (isNeeded || length > 0)) refuse(path, `a list of ${count} values, one for each name`)
}

function checkRowChange(message: Struct): void {
  text(message.iid, 'iid')
  const { pk, dataChange } = object(message.tblChange, 'tblChange')
  texts(pk ?? [], 'tblChange.pk')
  const { type, table, names, oldValues, newValues } = object(dataChange, 'tblChange.dataChange')
  if (type !== 'INSERT' && type !== 'UPDATE' && type !== 'DELETE') refuse('dataChange.type', 'INSERT, UPDATE or DELETE')
  name(table, 'dataChange.table')
  const { length } = texts(names, 'dataChange.names')
  checkValues(oldValues, 'dataChange.oldValues', length, type === 'DELETE')
  checkValues(newValues, 'dataChange.newValues', length, type !== 'DELETE')
}

function checkDeleteTables(message: Struct): void {
  text(message.iid, 'iid')
  texts(object(message.deleteTables, 'deleteTables').tables, 'deleteTables.tables')
}

export const BODY_CHECKS: ReadonlyMap<string, (message: Struct) => void> = new Map([
  ['SCHEMA', (message: Struct) => checkSchema(message.schema, 'schema')],
  ['SCHEMA_UPDATE', (message: Struct) => checkSchema(message.schemaUpdate, 'schemaUpdate')],
  ['DELETE_TABLES', checkDeleteTables],
  ['DATA_CHANGE', checkRowChange],
  ['DATA_REPUBLISH', checkRowChange],
])

/** Gives the message with the counts of its `info` as plain numbers, or throws a `BadRecordError`. */
export function checkMessage(value: Value): unknown {
  const message = object(value, 'the value')
  const checkBody = BODY_CHECKS.get(text(message.dataType, 'dataType'))
  if (checkBody) {
    name(message.luName, 'luName')
    checkBody(message)
  } else if ((message.info ?? null) === null) {
    return message
  }
  return { ...message, info: checkedInfo(message.info) }
}
