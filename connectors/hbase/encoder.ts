import {
  BadRecordError,
  isSourceNotice,
  readableJson,
  readChange,
  type Encoded,
  type Encoder,
  type RawRecord,
  type SinkRecord,
} from '../../sdk/index.ts'
import { binaryOf, cellSize, CellType, encodeCells, MAX_ROW_BYTES, NO_BYTES, type Binary } from './client/cells.ts'
import { columnCells, type RowCells } from './column-cells.ts'
import type { HBaseConfig } from './config.ts'
import { destinations, type Target } from './destinations.ts'
import { convertedRows } from './fields.ts'
import { K2hbBody } from './k2hb-body.ts'

/** A larger request would only make the server hang up, again and again. */
const MAX_RECORD_BYTES = 250 * 1024 * 1024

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

function packed({ target, cells }: RowCells, maxCellBytes: number, memory: ArrayBuffer): Encoded<Target> | null {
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
  return cells[0] ? { target, key: cells[0].row, data: encodeCells(cells, memory) } : null
}

/** @param escapesKeys See {@link convertedRows}. */
export async function createEncoder(config: HBaseConfig, escapesKeys: boolean): Promise<Encoder<Target>> {
  const { 'value.format': format, 'validation.schema': schema, 'behavior.on.null.values': onNull } = config
  const validate = schema === null ? undefined : await (await import('./validation.ts')).loadValidator(schema)
  const readsRawValue = format === 'raw' || format === 'stamped'
  const destinationOf = destinations(config)
  const convertedRow = convertedRows(config, escapesKeys)
  const toColumns = columnCells(config)
  const memory = new ArrayBuffer(REUSED_BYTES)

  const rowOf: (message: Message) => Binary = {
    raw: ({ raw }: Message) => binaryOf(raw.key ?? NO_BYTES),
    converted: ({ record }: Message) => convertedRow(record),
    'checksummed-id': ({ body }: Message) => binaryOf(body.row()),
  }[config['row.key']]

  function valueOf(message: Message): Uint8Array {
    if (format === 'stamped') return message.body.stamped(Date.now())
    if (format === 'raw') return message.raw.value ?? NO_BYTES
    return message.record.value === null ? NO_BYTES : Buffer.from(message.json)
  }

  function asVersion(message: Message): RowCells {
    const { record } = message
    const to = destinationOf(record.topic)
    const row = checkedRow(rowOf(message))
    const version = checkedVersion(config['version.source'] === 'body' ? message.body.version() : record.timestamp)
    const [family, qualifier] = [to.family, to.qualifier(record)]
    return {
      target: to.target,
      cells: [{ row, family, qualifier, version, type: CellType.put, value: valueOf(message) }],
    }
  }

  function asColumns(message: Message): RowCells {
    const { record } = message
    if (readChange(record)?.operation === 'truncate') throw new BadRecordError('A truncate cannot be applied to HBase')
    return toColumns(record, checkedRow(rowOf(message)), destinationOf(record.topic))
  }

  return (record, raw) => {
    const message = new Message(record, raw)
    const isTombstone = (readsRawValue ? raw.value : record.value) === null
    if (isTombstone && onNull === 'fail') throw new BadRecordError('The record has no value')
    if ((isTombstone && onNull === 'ignore') || (format === 'columns' && isSourceNotice(record))) return null
    if (!isTombstone) validate?.(readsRawValue ? (raw.value ?? NO_BYTES) : message.json)
    return packed(
      format === 'columns' ? asColumns(message) : asVersion(message),
      config['hbase.client.keyvalue.maxsize'],
      memory,
    )
  }
}
