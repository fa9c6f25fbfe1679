import {
  BadRecordError,
  changeKey,
  changeReader,
  faultKind,
  isStruct,
  keylessKey,
  parseJson,
  readableJson,
  readChanges,
  refuseHiddenChange,
  rowKey,
  snapshotStart,
  sourceTable,
  tombstoneKey,
} from '../../sdk/index.ts'
import type { Encoded, Encoder, RawRecord, RowChange, SinkRecord } from '../../sdk/index.ts'
import { binaryOf, cellSize, CellType, encodeCells, MAX_ROW_BYTES, NO_BYTES, type Binary } from './client/cells.ts'
import { columnCells, type RowCells } from './column-cells.ts'
import type { HBaseConfig } from './config.ts'
import { destinations, type Target } from './destinations.ts'
import { convertedRows } from './fields.ts'
import { K2hbBody } from './k2hb-body.ts'

/** A larger request would only make the server hang up, again and again. */
const MAX_RECORD_BYTES = 250 * 1024 * 1024

const REGISTRY_MAGIC = 0

/** Cells up to this size are all encoded in the same memory. */
const REUSED_BYTES = 16 * 1024

/** A record, with its body parsed at most once. */
class Message {
  readonly record: SinkRecord
  readonly raw: RawRecord
  #body: K2hbBody | undefined

  constructor(record: SinkRecord, raw: RawRecord) {
    this.record = record
    this.raw = raw
  }

  get body(): K2hbBody {
    return (this.#body ??= new K2hbBody(this.raw.value))
  }

  get json(): string {
    return readableJson(this.record.value, this.record.valueSchema)
  }
}

/** A truncate has no key, and neither have the changes of a table with none. An archive's converters leave them as bytes. */
function isFromCapture({ record, raw }: Message): boolean {
  // The bytes of a schema registry's formats say nothing without it.
  if (raw.value === null || raw.value[0] === REGISTRY_MAGIC) return true
  try {
    const value = isStruct(record.value) ? record.value : parseJson(raw.value)
    return (
      readChanges({ ...record, value: isStruct(value) && 'schema' in value ? (value.payload ?? null) : value }) !== null
    )
  } catch (error) {
    // Only a change that it cannot apply makes the reader stop.
    return faultKind(error) === 'fatal'
  }
}

function checkedRow(row: Binary): Binary {
  if (row === '') throw new BadRecordError('The record has no key, and HBase needs one for the row')
  if (row.length > MAX_ROW_BYTES) {
    throw new BadRecordError(`The row key has ${row.length} bytes, and HBase takes at most ${MAX_ROW_BYTES}`)
  }
  return row
}

function checkedVersion(version: number | null): number {
  if (version === null) throw new BadRecordError('The record has no timestamp, and its version needs one')
  if (Number.isSafeInteger(version) && version >= 0) return version
  throw new BadRecordError(`The timestamp ${version} cannot be a version: it is before 1970 or out of range`)
}

function packed({ target, cells }: RowCells, key: string, maxCellBytes: number, memory?: ArrayBuffer): Encoded<Target> {
  let total = 0
  for (const cell of cells) {
    const size = cellSize(cell)
    if (maxCellBytes > 0 && size > maxCellBytes) {
      throw new BadRecordError(`A cell has ${size} bytes, and hbase.client.keyvalue.maxsize is ${maxCellBytes}`)
    }
    total += size
  }
  if (total > MAX_RECORD_BYTES)
    throw new BadRecordError(`The cells have ${total} bytes, more than one request can hold`)
  return { target, key, data: encodeCells(cells, memory) }
}

/** @param escapesKeys See {@link convertedRows}. */
export async function createEncoder(config: HBaseConfig, escapesKeys: boolean): Promise<Encoder<Target>> {
  const { 'value.format': format, 'validation.schema': schema, 'behavior.on.null.values': onNull } = config
  const validate = schema === null ? undefined : await (await import('./validation.ts')).loadValidator(schema)
  const readsRawValue = format === 'raw' || format === 'stamped'
  const destinationOf = destinations(config)
  const convertedRow = convertedRows(config, escapesKeys)
  const toColumns = columnCells(config)
  const changesIn = changeReader(config['change.format'])
  const maxCellBytes = config['hbase.client.keyvalue.maxsize']
  const memory = new ArrayBuffer(REUSED_BYTES)

  const rowOf: (message: Message) => Binary = {
    raw: ({ raw }: Message) => binaryOf(raw.key ?? NO_BYTES),
    converted: ({ record }: Message) =>
      convertedRow(
        format === 'columns' && record.value === null ? tombstoneKey(record, config['change.format']) : rowKey(record),
      ),
    'checksummed-id': ({ body }: Message) => binaryOf(body.row()),
  }[config['row.key']]

  function valueOf(message: Message): Uint8Array {
    if (format === 'stamped') return message.body.stamped(Date.now())
    if (format === 'raw') return message.raw.value ?? NO_BYTES
    return message.record.value === null ? NO_BYTES : Buffer.from(message.json)
  }

  function asVersion(message: Message): Encoded<Target> {
    const { record } = message
    const to = destinationOf(record.topic)
    const own = rowOf(message)
    const row = checkedRow(own === '' && isFromCapture(message) ? keylessKey(record) : own)
    const version = checkedVersion(config['version.source'] === 'body' ? message.body.version() : record.timestamp)
    const cell = {
      row,
      family: to.target.family,
      qualifier: to.qualifier(record),
      version,
      type: CellType.put,
      value: valueOf(message),
    }
    return packed({ target: to.target, cells: [cell] }, row, maxCellBytes, memory)
  }

  /** A change with no key, such as Flink's, has its row named by the fields of `row.key.definition`. */
  function convertedRowOf({ key, before, after, rowSchema: schema }: RowChange): Binary {
    if (key.value !== null || config['row.key.definition'].length === 0) return convertedRow(key)
    const row = convertedRow({ schema, value: after ?? before })
    if (before && after && convertedRow({ schema, value: { ...after, ...before } }) !== row) {
      throw new BadRecordError('The update changes a field of row.key.definition, and would leave the old row behind')
    }
    return row
  }

  /** `undefined` for a new row of a table with no key. */
  function rowOfChange(message: Message, change: RowChange): Binary | undefined {
    if (change.operation === 'truncate') return ''
    const row = config['row.key'] === 'converted' ? convertedRowOf(change) : rowOf(message)
    if (row !== '') return checkedRow(row)
    if (change.operation === 'create' || change.operation === 'read') return undefined
    throw new BadRecordError(`The ${change.operation} has no key to find its row by`, {
      hint: "Give the source's table a primary key, or name its key in Debezium's message.key.columns.",
    })
  }

  function formerRowOf({ formerKey }: RowChange): Binary | undefined {
    try {
      return formerKey && config['row.key'] === 'converted' ? convertedRow(formerKey) : undefined
    } catch {
      // A header's values have lost their types. The halves then pair by their position.
      return undefined
    }
  }

  function asColumns(message: Message): Encoded<Target> | Encoded<Target>[] | null {
    const { record } = message
    const changes = changesIn(record)
    if (!changes) {
      // It follows the delete of a row with no key.
      if (record.key === null && record.value === null) return null
      const row = checkedRow(rowOf(message))
      const cells = toColumns(record, null, row, destinationOf(record.topic))
      return cells.cells.length === 0 ? null : packed(cells, row, maxCellBytes, memory)
    }
    if (changes.length === 0) refuseHiddenChange(record)
    const start = changes.length === 0 ? snapshotStart(record) : undefined
    if (start) {
      const to = destinationOf(record.topic)
      const target = to.targetWith(to.target.families, sourceTable(start), 'start')
      return { target, key: changeKey(start, record, '', true), data: NO_BYTES }
    }
    return changes.map((change, index) => {
      const own = rowOfChange(message, change)
      const row = own ?? keylessKey(record, index)
      const cells = toColumns(record, change, row, destinationOf(record.topic), formerRowOf(change))
      const key = changeKey(change, record, row, own === undefined)
      return packed(cells, key, maxCellBytes, changes.length === 1 ? memory : undefined)
    })
  }

  return (record, raw) => {
    const message = new Message(record, raw)
    const isTombstone = (readsRawValue ? raw.value : record.value) === null
    if (isTombstone && onNull === 'fail') throw new BadRecordError('The record has no value')
    if (isTombstone && onNull === 'ignore') return null
    if (!isTombstone && validate && (format !== 'columns' || changesIn(record)?.length !== 0)) {
      validate(readsRawValue ? (raw.value ?? NO_BYTES) : message.json)
    }
    return format === 'columns' ? asColumns(message) : asVersion(message)
  }
}
