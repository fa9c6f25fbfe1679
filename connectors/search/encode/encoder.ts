import {
  actionOf,
  BadRecordError,
  changeKey,
  formerRow,
  formerRowIfSent,
  refuseHiddenChange,
} from '../../../sdk/index.ts'
import { getField, IndexedChange, indexedEncoder, isStruct, keylessKey, perText, rowKey } from '../../../sdk/index.ts'
import { sentSchema, snapshotStart, sourceTable, stepDetails, tombstoneKey, usualVersion } from '../../../sdk/index.ts'
import type { ChangeStep, Encoded, Encoder, IndexedRecord, Output, RowChange } from '../../../sdk/index.ts'
import type { SchemaAndValue, SinkRecord, SourceTable, Struct, Value } from '../../../sdk/index.ts'
import { deleteLine, type Address, type Version } from '../actions.ts'
import { indexName, needsChange } from '../names.ts'
import { offsetVersion } from '../offset-version.ts'
import type { Options } from '../options.ts'
import type { DocumentTarget } from '../target.ts'
import { DocumentWriter } from './document.ts'
import { built, picked, rowOf, type Row, type RowSlot } from './fields.ts'
import { fieldText, fitId, joinId, keyId, routingIn, routingOf } from './ids.ts'
import { propertiesOf } from './mapping.ts'
import { Place } from './targets.ts'

type Entry = Encoded<DocumentTarget>
type Lines = Output<DocumentTarget>
type Identified = Address & { readonly id: string }

function isTablesOwn(topic: string, table: string): boolean {
  // Debezium puts an underscore for whatever a topic's name cannot hold.
  const name = table.replace(/[^\w.-]/g, '_').toLowerCase()
  return `.${topic.toLowerCase()}`.endsWith(`.${name}`)
}

/** Encodes plain records and change events. */
class DocumentEncoder {
  readonly #options: Options
  readonly #changes: IndexedChange
  readonly #writer: DocumentWriter
  readonly #placeOf = perText((_, [topic, table]: [string, SourceTable | null]) => this.#newPlace(topic, table))
  readonly #idFieldsOf = perText((table) => idFieldsOf(table, this.#options.idFields))

  constructor(options: Options) {
    this.#options = options
    this.#changes = new IndexedChange(options.changes['change.format'])
    this.#writer = new DocumentWriter(options)
  }

  encode(record: IndexedRecord, output: Lines): void {
    const changes = this.#changes
    const count = changes.open(record)
    if (record.value.isNull || count === 0) {
      const entry = count === 0 ? this.#notice(changes.buildRecord()) : this.#tombstone(changes.buildRecord())
      if (entry) output.push(entry)
    } else if (count < 0) {
      this.#plain(record, this.#place(record, null), this.#rowOf(record), output)
    }
    for (let index = 0; index < count; index++) this.#change(changes.moveTo(index), record, index, output)
  }

  #rowOf({ value, valueSchema }: IndexedRecord): RowSlot {
    if (!value.isStruct) return this.#writer.slotted(rowOf(value.value(), valueSchema))
    return { slot: value, schema: valueSchema?.type === 'struct' ? valueSchema : null }
  }

  #notice(record: SinkRecord): Entry | null {
    if (this.#options.isLog) return null
    refuseHiddenChange(record)
    const start = snapshotStart(record)
    if (!start) return null
    const target = this.#place(record, sourceTable(start)).target(null, 'start')
    return { target, key: changeKey(start, record, '', true), data: '' }
  }

  #tombstone(record: SinkRecord): Entry | null {
    const { onNull, indexName: template, idFields, isLog, routing } = this.#options
    if (onNull === 'fail') throw new BadRecordError('The record is a tombstone, and behavior.on.null.values is fail')
    // One that follows a change event cannot name the table or the row, and the event has done the work.
    if (onNull === 'ignore' || isLog || record.key === null || needsChange(template ?? '')) return null
    const key = tombstoneKey(record, this.#options.changes['change.format'])
    const fields = isStruct(key.value) ? key.value : {}
    const names = this.#idFieldsOf(record.topic)
    if (idFields.length > 0 && (names.length === 0 || names.some((name) => !Object.hasOwn(fields, name)))) return null
    const place = this.#place(record, null)
    const id = names.length > 0 ? fieldsId(names, rowOf(fields, key.schema)) : keyId(key)
    const shard = routing ? routingIn(routing, key.value, null) : undefined
    const target = place.target(null, 'delete')
    const address = { index: place.destination.name, id, routing: shard === '' ? undefined : shard }
    const data = deleteLine(address, this.#version(names.length === 0 ? offsetVersion(record) : null))
    return { target: shard === '' ? place.unrouted(target) : target, key: id, data }
  }

  /** A change that goes to a log is one too. */
  #plain(record: IndexedRecord, place: Place, row: RowSlot, output: Lines, table = record.topic, index = 0): void {
    const { isLog, routing, method } = this.#options
    const key = rowKey({ key: record.key.value(), keySchema: record.keySchema })
    const names = this.#idFieldsOf(table)
    const isByKey = names.length === 0 && !isLog && key.value !== null
    const id = isByKey
      ? keyId(key)
      : names.length > 0
        ? fieldsId(names, picked(row, names))
        : fitId(keylessKey(record, index))
    const address = { index: place.destination.name, id, routing: this.#routingOf(key.value, row) }
    const document = this.#writer.documentOf(row, id)
    const { schema, kept } = document
    // Offsets are in order only for records with one key, as those share a partition.
    const version = this.#version(isByKey ? offsetVersion(record) : null)
    const target = place.target(
      schema && propertiesOf(schema),
      'put',
      kept.length === 0 || isLog ? undefined : { kept },
    )
    const mayMove =
      routing !== null &&
      method === 'index' &&
      (isByKey ? routingIn(routing, key.value, null) === '' : names.length > 0 && !names.includes(routing.path.join()))
    const write = { target: mayMove ? place.unrouted(target) : target, key: id, address, version }
    this.#writer.write(document, write, record, output)
  }

  #routingOf(key: Value, row: RowSlot): string | undefined {
    const { routing } = this.#options
    if (routing === null) return undefined
    const isWhole = routing.from !== 'key' && routing.path.length === 0
    return routingOf(routing, key, (isWhole ? built(row) : picked(row, routing.path.slice(0, 1))).fields)
  }

  /** A change is built, to find its place and its position. Its document is still copied from the slots. */
  #change(indexed: IndexedChange, given: IndexedRecord, index: number, output: Lines): void {
    const [change, record] = [indexed.build(), indexed.buildRecord()]
    const { operation, after } = change
    const { isLog, truncates } = this.#options
    if (operation === 'truncate' ? isLog || !truncates : isLog && operation === 'delete') return
    const place = this.#place(record, sourceTable(change))
    if (operation === 'truncate') {
      output.push(this.#truncate(place, change, record))
    } else if (operation === 'delete') {
      output.push(this.#delete(place, change, record, actionOf(change), this.#former(place, change, record)))
    } else if (after === null || indexed.after === null) {
      throw new BadRecordError('The change event has no row in its field "after"')
    } else {
      const row = { slot: indexed.after, schema: sentSchema(change) }
      if (isLog) this.#plain(given, place, row, output, change.table ?? record.topic, index)
      else this.#put(place, change, record, row, index, output)
    }
  }

  #put(place: Place, change: RowChange, record: SinkRecord, row: RowSlot, index: number, output: Lines): void {
    const [operation, after] = [change.operation, change.after as Struct]
    const ownId = this.#idOf(change, record, after)
    const id = ownId ?? (operation === 'update' ? noKey() : fitId(keylessKey(record, index)))
    const routing = routingOf(this.#options.routing, change.key.value, after)
    const address = { index: place.destination.name, id, routing }
    const mayMove = operation === 'update' && (routing !== undefined || this.#options.idFields.length > 0)
    const former = mayMove ? this.#former(place, change, record) : address
    const hasMoved = former.id !== id || (former.routing !== undefined && former.routing !== routing)
    const document = this.#writer.documentOf(row, id)
    const { schema, kept } = document
    const details = stepDetails(change, record, kept, hasMoved ? former.id : this.#formerId(change, record, after))
    const target = place.target(schema && propertiesOf(schema), hasMoved ? 'arrive' : actionOf(change), details)
    const write = {
      target: routing !== undefined && former.routing === undefined ? place.unrouted(target) : target,
      key: changeKey(change, record, id, ownId === undefined),
      address,
      version: this.#changeVersion(change, record),
    }
    if (hasMoved) output.push(this.#delete(place, change, record, 'leave', former))
    this.#writer.write(document, write, record, output)
  }

  #truncate(place: Place, change: RowChange, record: SinkRecord): Entry {
    const [template, { table }] = [this.#options.indexName, change]
    const isByTopic = template?.includes('${topic}') === true && table !== null && isTablesOwn(record.topic, table)
    if (template === null || template.includes('${table}') || isByTopic) {
      return { target: place.target(null, 'truncate'), key: changeKey(change, record, ''), data: '' }
    }
    throw new BadRecordError(
      `${place.destination.name} may hold other tables too, so it is not emptied for a truncate of ${table ?? 'one'}. ` +
        'Put ${table} in index.name, or set truncate.enabled=false',
    )
  }

  #delete(
    place: Place,
    change: RowChange,
    record: SinkRecord,
    action: ChangeStep['action'],
    address: Identified,
  ): Entry {
    const target = place.target(null, action, stepDetails(change, record))
    return {
      target: this.#options.routing && address.routing === undefined ? place.unrouted(target) : target,
      key: changeKey(change, record, address.id),
      data: deleteLine(address, this.#changeVersion(change, record)),
    }
  }

  #version(number: bigint | null): Version {
    const { versionSource, method } = this.#options
    return number !== null && versionSource !== 'none' && method === 'index' ? [number, 'external_gte'] : null
  }

  #changeVersion({ position }: RowChange, record: SinkRecord): Version {
    return this.#version(usualVersion(this.#options.changes['merge.tables'] ? null : position, record))
  }

  /** `undefined` if the table has no key. */
  #idOf(
    change: RowChange,
    { topic }: SinkRecord,
    row: Struct | null,
    key: SchemaAndValue = change.key,
  ): string | undefined {
    const names = this.#idFieldsOf(change.table ?? topic)
    if (names.length > 0) return fieldsId(names, row && { fields: row, schema: change.rowSchema })
    if (key.value === null) return undefined
    if (row) requireRowsKey(key.value, row)
    return keyId(key)
  }

  /** Where the document was before an update or a delete. It has no routing if the source did not say. */
  #former(place: Place, change: RowChange, record: SinkRecord): Identified {
    const { routing } = this.#options
    const names = this.#idFieldsOf(change.table ?? record.topic)
    const earlier = names.length > 0 ? formerRow(change, names, 'id.fields') : change.before
    // An update may bring an old row with only some of the fields, and then the others have not changed.
    const id =
      this.#idOf(change, record, change.operation === 'update' ? { ...change.after, ...earlier } : earlier) ?? noKey()
    const routed = routing && formerRowIfSent(change, routing.path)
    const shard = routing && routed !== undefined ? routingIn(routing, change.key.value, routed) : ''
    return { index: place.destination.name, id, routing: shard === '' ? undefined : shard }
  }

  /** For the second half of a key change, if the former key is enough to spell it. */
  #formerId(change: RowChange, record: SinkRecord, after: Struct): string | undefined {
    const { formerKey } = change
    if (!formerKey || !isStruct(formerKey.value)) return undefined
    const former = formerKey.value
    const names = this.#idFieldsOf(change.table ?? record.topic)
    if (!names.every((name) => Object.hasOwn(former, name))) return undefined
    try {
      return this.#idOf(change, record, { ...after, ...former }, formerKey)
    } catch {
      // A header's values have lost their types. The halves then pair by their position.
      return undefined
    }
  }

  #place({ topic }: Pick<SinkRecord, 'topic'>, table: SourceTable | null): Place {
    const name = table ? `${topic}\0${table.server}\0${table.database}\0${table.namespace}\0${table.table}` : topic
    return this.#placeOf(name, [topic, table])
  }

  #newPlace(topic: string, source: SourceTable | null): Place {
    const { indexName: template, isDataStream, isLog } = this.#options
    const { table = null, namespace = null, database = null, server = null } = source ?? {}
    const byDefault = table === null || isTablesOwn(topic, table) ? '${topic}' : '${topic}.${table}'
    const parts = { topic, table, schema: namespace ?? database, database, source: server }
    return new Place(
      { name: indexName(template ?? byDefault, parts), isDataStream, mustExist: false },
      isLog ? null : source,
    )
  }
}

function noKey(): never {
  throw new BadRecordError('The change has no key to find its document by. Set id.fields')
}

/** The entries for this table if there are any, else those for every table. */
function idFieldsOf(table: string, entries: readonly string[]): readonly string[] {
  const own = entries.filter((entry) => entry.toLowerCase().startsWith(`${table.toLowerCase()}:`))
  return own.length > 0
    ? own.map((entry) => entry.slice(table.length + 1))
    : entries.filter((entry) => !entry.includes(':'))
}

/** A change event may be keyed by something else, such as its transaction, and then many rows would share an id. */
function requireRowsKey(key: Value, fields: Struct): void {
  const isRows = isStruct(key)
    ? Object.keys(key).every((name) => Object.hasOwn(fields, name))
    : typeof key === 'object' ||
      Object.values(fields).some((value) => typeof value !== 'object' && String(value) === String(key))
  if (!isRows) throw new BadRecordError("The record's key is not its row's. Name the row's key in id.fields")
}

function fieldsId(names: readonly string[], row: Row | null): string {
  const lacking = names.filter((name) => !row || getField(row.fields, name) === undefined)
  if (!row || lacking.length > 0) throw new BadRecordError(`The row lacks ${lacking.join(', ')}, which id.fields names`)
  return joinId(names.map((name) => fieldText(row.fields, row.schema, name)))
}

export function documentEncoder(options: Options): Encoder<DocumentTarget> {
  const encoder = new DocumentEncoder(options)
  return indexedEncoder((record, output) => encoder.encode(record, output))
}
