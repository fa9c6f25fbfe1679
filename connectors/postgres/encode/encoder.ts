import {
  BadRecordError,
  BuiltSlots,
  fieldsNamed,
  formerRow,
  headerText,
  IndexedChange,
  isMap,
  readableText,
  refuseHiddenChange,
  routerField,
  tombstoneKey,
  type ConnectorContext,
  type IndexedEncoder,
  type IndexedRecord,
  type Output,
  type PlanLookup,
  type SchemaAndValue,
  type Slot,
  type Struct,
  type StructSchema,
} from '../../../sdk/index.ts'
import type { Options } from '../options.ts'
import type { Plan, RowTarget, Shape } from '../target.ts'
import { TooNarrow } from './cells.ts'
import { Layouts } from './layouts.ts'
import type { RowLayout } from './row-layout.ts'
import { encodeSchemaChange } from './schema-change.ts'
import { SnapshotMarks } from './snapshot-marks.ts'
import { nameTable, needsSource } from './table-name.ts'
import { defersKeys, upstreamOf } from './upstream.ts'

const KEY_NEEDED =
  "A change to a table with no key must bring the row as it was. Give the target a primary key, set the primary key's " +
  'fields, or set REPLICA IDENTITY FULL on the source'

const originOf = fieldsNamed('format')

function hasHeader({ headers }: IndexedRecord, key: string): boolean {
  return headers.some((header) => header.key === key)
}

/** Whether a flattened event moves its row to a key that its source may let two rows share. */
function mayJoinAnother({ headers }: IndexedRecord): boolean {
  const connector = headerText(headers, '__debezium.context.connectorName')
  return connector === undefined || defersKeys({ connector })
}

class RowEncoder {
  readonly #options: Options
  readonly #plan: PlanLookup<Shape, Plan>
  readonly #layouts: Layouts
  readonly #marks = new SnapshotMarks()
  readonly #change: IndexedChange
  readonly #keys = new BuiltSlots()
  readonly #rows = new BuiltSlots()
  /** Whether the halves of a key change may become one update. */
  readonly #moves: boolean
  /** Only a transaction format brings halves together that are records of their own. */
  readonly #pairsHalves: boolean
  readonly #isSequenced: boolean

  constructor(options: Options, plan: PlanLookup<Shape, Plan>, { transactionFormat }: ConnectorContext) {
    this.#options = options
    this.#plan = plan
    this.#isSequenced = transactionFormat !== null
    this.#layouts = new Layouts(options, plan, this.#isSequenced)
    this.#change = new IndexedChange(options.changeFormat)
    this.#moves = options.deletes && options.insertMode !== 'insert'
    this.#pairsHalves = this.#isSequenced && this.#moves
  }

  encode(record: IndexedRecord, output: Output<RowTarget>): void {
    const { at, count } = output
    const { key, keySchema } = record
    try {
      this.#record(record, output)
    } catch (error) {
      if (!(error instanceof TooNarrow)) throw error
      this.#layouts.widen(error)
      this.encode(Object.assign(record, { key, keySchema }), Object.assign(output, { at, count }))
    }
  }

  #record(record: IndexedRecord, output: Output<RowTarget>): void {
    const change = this.#change
    const count = change.open(record)
    if (count === 0 && this.#options.isReplica) refuseHiddenChange(change.buildRecord())
    if (record.value.isNull) this.#tombstone(record, output)
    else if (count < 0) this.#plain(record, output)
    else if (count === 0 && this.#options.widensColumns) {
      for (const entry of encodeSchemaChange(record.build(), this.#plan, this.#options)) output.push(entry)
    }
    for (let index = 0; index < count; index++) {
      // Other formats than Debezium's have the row's key in the message, or in a form of their own.
      if (!originOf(change.moveTo(index).source).format.isAbsent) this.#rekey(record, change.build().key)
      const pairsHalves = count === 1 ? this.#pairsHalves : this.#moves
      if (change.operation === 'truncate') this.#truncate(change, record, output)
      else if (change.operation === 'delete') this.#delete(change, record, output, pairsHalves)
      else this.#write(change, record, output, pairsHalves)
    }
  }

  #rekey(record: IndexedRecord, { schema, value }: SchemaAndValue): void {
    record.key = this.#keys.of((record.keySchema = schema), value)
  }

  #write(change: IndexedChange, record: IndexedRecord, output: Output<RowTarget>, pairsHalves: boolean): void {
    const { operation, source, after: row } = change
    if (row === null) throw new BadRecordError(`The change event has no row in its field "after"`)
    const layout = this.#layouts.for(record, source, row, change.rowSchema)
    if (operation === 'read') {
      layout.read(row, record, output, this.#options.isReplica ? this.#marks.of(source, record) : undefined)
    } else if (operation === 'update') {
      this.#update(change, row, layout, record, output)
    } else if (this.#moves && !pairsHalves) {
      layout.stamped(change, row, record, output)
    } else {
      layout.row(pairsHalves && change.isKeyChange ? 'arrive' : 'create', row, record, output)
    }
  }

  #update(change: IndexedChange, row: Slot, layout: RowLayout, record: IndexedRecord, output: Output<RowTarget>): void {
    const { before } = change
    const staysPut = this.#options.insertMode === 'insert' || (layout.hasKey && !layout.isKeyInRow)
    // Debezium splits an update only if the record's key changes, and that need not be the target's key.
    if (staysPut || (before && layout.hasKey && !layout.hasMoved(before, row, record, output))) {
      layout.row('update', row, record, output)
    } else if (before) {
      this.#layouts.for(record, change.source, before, change.rowSchema).finder('leave', before, record, output)
      layout.row('arrive', row, record, output)
    } else if (layout.hasKey) {
      layout.blindUpdate(row, record, output)
    } else {
      throw new BadRecordError(KEY_NEEDED)
    }
  }

  #delete(change: IndexedChange, record: IndexedRecord, output: Output<RowTarget>, pairsHalves: boolean): void {
    if (!this.#options.deletes) return
    const row = change.before ?? (record.key.isStruct ? record.key : this.#rows.of(null, {}))
    const layout = this.#layouts.for(record, change.source, row, change.before && change.rowSchema)
    if (!layout.hasKey && change.before === null) throw new BadRecordError(KEY_NEEDED)
    // It stops at an old row in which those fields are mere zeros.
    if (layout.ownKeyFields) formerRow(change.build(), layout.ownKeyFields, "The target's key")
    if (pairsHalves) layout.finder(change.isKeyChange ? 'leave' : 'delete', row, record, output)
    else layout.stamped(change, row, record, output)
  }

  #truncate(change: IndexedChange, { topic }: IndexedRecord, output: Output<RowTarget>): void {
    if (!this.#options.truncates) return
    const source = change.source.value() as Struct
    const named = nameTable({ topic, source }, this.#options)
    const { table } = this.#plan(named.shape)
    const upstream = upstreamOf({ topic, source }, this.#options)
    const target = {
      table,
      columns: [],
      key: [],
      primaryKey: null,
      source: named.source,
      ...(upstream && { upstream }),
    }
    const time = change.source.field('ts_ms').whole()
    output.push({ target: { action: 'truncate', ...target }, key: '', data: String(time ?? '') })
  }

  #tombstone(record: IndexedRecord, output: Output<RowTarget>): void {
    // One that follows a change event cannot name the table, and the event has done the work.
    if (!this.#options.deletes || needsSource(this.#options.tableNameFormat)) return
    const isHalf = this.#pairsHalves && hasHeader(record, '__debezium.newkey')
    const built = record.build()
    if (routerField(built) === undefined) this.#rekey(record, tombstoneKey(built, this.#options.changeFormat))
    this.#layouts.for(record, null, null, null).finder(isHalf ? 'leave' : 'delete', null, record, output)
  }

  #plain(record: IndexedRecord, output: Output<RowTarget>): void {
    const { value, valueSchema } = record
    const schema: StructSchema | null = value.isStruct && valueSchema?.type === 'struct' ? valueSchema : null
    const row = value.isStruct ? value : this.#rows.of(null, this.#rowOf(value))
    const hasMoved = this.#moves && hasHeader(record, '__debezium.oldkey')
    if (!schema && !hasMoved && !this.#isSequenced && this.#layouts.sparse(record.topic).write(row, record, output))
      return
    const layout = this.#layouts.for(record, null, row, schema)
    // A flattened change event no longer says whether it is from a snapshot, but the runtime knows.
    if (this.#isSequenced) layout.row(hasMoved ? 'arrive' : 'put', row, record, output, true)
    else if (hasMoved && this.#options.isReplica && mayJoinAnother(record)) layout.moved(row, record, output)
    else layout.row('put', row, record, output)
  }

  #rowOf(slot: Slot): Struct {
    const value = slot.value()
    if (isMap(value)) return Object.fromEntries([...value].map(([key, item]) => [readableText(key, null), item]))
    const column = this.#options.stringValueColumn
    if (typeof value === 'string' && column !== null) return { [column]: value }
    throw new BadRecordError(
      "The record's value has no fields to make columns of. Check value.converter, or wrap it with the HoistField transform",
    )
  }
}

export function rowEncoder(
  options: Options,
  plan: PlanLookup<Shape, Plan>,
  context: ConnectorContext,
): IndexedEncoder<RowTarget> {
  const encoder = new RowEncoder(options, plan, context)
  return (record, output) => encoder.encode(record, output)
}
