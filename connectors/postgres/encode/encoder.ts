import {
  BadRecordError,
  changeReader,
  formerRow,
  headerText,
  isMap,
  isStruct,
  readableText,
  routerField,
  tombstoneKey,
  type ChangeReader,
  type ConnectorContext,
  type Encoded,
  type Encoder,
  type PlanLookup,
  type RowChange,
  type SinkRecord,
  type Struct,
  type StructSchema,
} from '../../../sdk/index.ts'
import type { Options } from '../options.ts'
import type { Plan, RowTarget, Shape } from '../target.ts'
import { TooNarrow } from './cells.ts'
import { Layouts } from './layouts.ts'
import { encodeSchemaChange } from './schema-change.ts'
import { SnapshotMarks } from './snapshot-marks.ts'
import { nameTable, needsSource } from './table-name.ts'
import { defersKeys, upstreamOf } from './upstream.ts'

type Output = Encoded<RowTarget> | Encoded<RowTarget>[] | null

const KEY_NEEDED =
  "A change to a table with no key must bring the row as it was. Give the target a primary key, set the primary key's " +
  'fields, or set REPLICA IDENTITY FULL on the source'

function hasHeader(record: SinkRecord, key: string): boolean {
  return record.headers.some((header) => header.key === key)
}

/** Whether a flattened event moves its row to a key that its source may let two rows share. */
function mayJoinAnother(record: SinkRecord): boolean {
  if (!hasHeader(record, '__debezium.oldkey')) return false
  const connector = headerText(record.headers, '__debezium.context.connectorName')
  return connector === undefined || defersKeys({ connector })
}

/** Other formats than Debezium's have the row's key in the message, or in a form of their own. */
function keyedBy(change: RowChange, record: SinkRecord): SinkRecord {
  if (change.source.format === undefined) return record
  const { value, schema } = change.key
  return { ...record, key: value, keySchema: schema }
}

class RowEncoder {
  readonly #options: Options
  readonly #plan: PlanLookup<Shape, Plan>
  readonly #layouts: Layouts
  readonly #marks = new SnapshotMarks()
  readonly #readChanges: ChangeReader
  /** Whether the halves of a key change may become one update. */
  readonly #moves: boolean
  /** Only a transaction format brings halves together that are records of their own. */
  readonly #pairsHalves: boolean
  readonly #isSequenced: boolean

  constructor(options: Options, plan: PlanLookup<Shape, Plan>, { transactionFormat }: ConnectorContext) {
    this.#options = options
    this.#plan = plan
    this.#layouts = new Layouts(options, plan)
    this.#isSequenced = transactionFormat !== null
    this.#readChanges = changeReader(options.changeFormat)
    this.#moves = options.deletes && options.insertMode !== 'insert'
    this.#pairsHalves = this.#isSequenced && this.#moves
  }

  encode(record: SinkRecord): Output {
    try {
      return this.#record(record)
    } catch (error) {
      if (!(error instanceof TooNarrow)) throw error
      this.#layouts.widen(error)
      return this.encode(record)
    }
  }

  #record(record: SinkRecord): Output {
    if (record.value === null) return this.#tombstone(record)
    const changes = this.#readChanges(record)
    if (changes === null) return this.#plain(record)
    const [first] = changes
    if (!first) return this.#options.widensColumns ? encodeSchemaChange(record, this.#plan, this.#options) : null
    if (changes.length === 1) return this.#change(first, keyedBy(first, record), this.#pairsHalves)
    return changes.flatMap((change) => this.#change(change, keyedBy(change, record), this.#moves) ?? [])
  }

  #change(change: RowChange, record: SinkRecord, pairsHalves: boolean): Output {
    const { operation } = change
    if (operation === 'truncate') return this.#truncate(change, record)
    if (operation === 'delete') return this.#delete(change, record, pairsHalves)
    const row = change.after
    if (row === null) throw new BadRecordError(`The change event has no row in its field "after"`)
    const layout = this.#layouts.for(record, change.source, row, change.rowSchema)
    if (operation === 'read')
      return layout.read(row, record, this.#options.isReplica ? this.#marks.of(change.source, record) : undefined)
    if (operation === 'create') {
      const encoded = layout.row(pairsHalves && change.isKeyChange ? 'arrive' : 'create', row, record)
      return this.#moves && !pairsHalves ? layout.stamp(encoded, change) : encoded
    }
    const encoded = layout.row('update', row, record)
    if (this.#options.insertMode === 'insert' || (layout.hasKey && !layout.isKeyInRow)) return encoded
    const before = change.before
    if (layout.hasKey) {
      // Debezium splits an update only if the record's key changes, and that need not be the target's key.
      if (before === null) return layout.blindUpdate(encoded)
      if ((layout.keyOf(before, record) ?? encoded.key) === encoded.key) return encoded
    } else if (before === null) {
      throw new BadRecordError(KEY_NEEDED)
    }
    const earlier = this.#layouts.for(record, change.source, before, change.rowSchema)
    return [earlier.finder('leave', before, record), layout.row('arrive', row, record)]
  }

  #delete(change: RowChange, record: SinkRecord, pairsHalves: boolean): Output {
    if (!this.#options.deletes) return null
    const row = change.before ?? (isStruct(record.key) ? record.key : {})
    const layout = this.#layouts.for(record, change.source, row, change.before && change.rowSchema)
    if (!layout.hasKey && change.before === null) throw new BadRecordError(KEY_NEEDED)
    // It stops at an old row in which those fields are mere zeros.
    if (layout.ownKeyFields) formerRow(change, layout.ownKeyFields, "The target's key")
    if (!pairsHalves) return layout.stamp(layout.finder('delete', row, record), change)
    return layout.finder(change.isKeyChange ? 'leave' : 'delete', row, record)
  }

  #truncate({ source }: RowChange, { topic }: SinkRecord): Output {
    if (!this.#options.truncates) return null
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
    return { target: { action: 'truncate', ...target }, key: '', data: '' }
  }

  #tombstone(record: SinkRecord): Output {
    // One that follows a change event cannot name the table, and the event has done the work.
    if (!this.#options.deletes || needsSource(this.#options.tableNameFormat)) return null
    const isHalf = this.#pairsHalves && hasHeader(record, '__debezium.newkey')
    const { value, schema } = tombstoneKey(record, this.#options.changeFormat)
    const keyed = routerField(record) === undefined ? { ...record, key: value, keySchema: schema } : record
    return this.#layouts.for(keyed, null, null, null).finder(isHalf ? 'leave' : 'delete', null, keyed)
  }

  #plain(record: SinkRecord): Output {
    const [row, schema] = this.#rowOf(record)
    const layout = this.#layouts.for(record, null, row, schema)
    if (!this.#isSequenced) {
      const encoded = layout.row('put', row, record)
      return this.#moves && this.#options.isReplica && mayJoinAnother(record) ? layout.moved(encoded) : encoded
    }
    // A flattened change event no longer says whether it is from a snapshot, but the runtime knows.
    const isHalf = this.#pairsHalves && hasHeader(record, '__debezium.oldkey')
    return layout.row(isHalf ? 'arrive' : 'put', row, record, true)
  }

  #rowOf({ value, valueSchema }: SinkRecord): [Struct, StructSchema | null] {
    if (isStruct(value)) return [value, valueSchema?.type === 'struct' ? valueSchema : null]
    if (isMap(value))
      return [Object.fromEntries([...value].map(([key, item]) => [readableText(key, null), item])), null]
    const column = this.#options.stringValueColumn
    if (typeof value === 'string' && column !== null) return [{ [column]: value }, null]
    throw new BadRecordError(
      "The record's value has no fields to make columns of. Check value.converter, or wrap it with the HoistField transform",
    )
  }
}

export function rowEncoder(
  options: Options,
  plan: PlanLookup<Shape, Plan>,
  context: ConnectorContext,
): Encoder<RowTarget> {
  const encoder = new RowEncoder(options, plan, context)
  return (record) => encoder.encode(record)
}
