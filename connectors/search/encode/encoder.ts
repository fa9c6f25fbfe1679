import { actionOf, BadRecordError, changeKey, changeReader, formerRow, formerRowIfSent } from '../../../sdk/index.ts'
import { getField, isStruct, keptColumns, keylessKey, perText, readableJson, rowKey } from '../../../sdk/index.ts'
import { snapshotStart, tombstoneKey } from '../../../sdk/index.ts'
import { sentSchema, sourceTable, stepDetails, usualVersion } from '../../../sdk/index.ts'
import type { ChangeReader, ChangeStep, Encoded, Encoder, RowChange, SchemaAndValue } from '../../../sdk/index.ts'
import type { SinkRecord, SourceTable, Struct, Value } from '../../../sdk/index.ts'
import { createLines, deleteLine, indexLines, upsertLines, type Address, type Version } from '../actions.ts'
import { indexName, needsChange } from '../names.ts'
import { offsetVersion } from '../offset-version.ts'
import type { Options } from '../options.ts'
import type { DocumentTarget } from '../target.ts'
import { rowOf, without, type Row } from './fields.ts'
import { fieldText, fitId, joinId, keyId, routingIn, routingOf } from './ids.ts'
import { propertiesOf } from './mapping.ts'
import { withoutReserved } from './reserved.ts'
import { TIMESTAMP, timestampOf, withTimestamp } from './stream-source.ts'
import { Place } from './targets.ts'

type Output = Encoded<DocumentTarget>
type Identified = Address & { readonly id: string }

function isTablesOwn(topic: string, table: string): boolean {
  // Debezium puts an underscore for whatever a topic's name cannot hold.
  const name = table.replace(/[^\w.-]/g, '_').toLowerCase()
  return `.${topic.toLowerCase()}`.endsWith(`.${name}`)
}

/** Encodes plain records and change events. */
class DocumentEncoder {
  readonly #options: Options
  readonly #readChanges: ChangeReader
  readonly #keptColumns: (row: Struct) => string[]
  readonly #placeOf = perText((_, [topic, table]: [string, SourceTable | null]) => this.#newPlace(topic, table))
  readonly #idFieldsOf = perText((table) => idFieldsOf(table, this.#options.idFields))

  constructor(options: Options) {
    this.#options = options
    this.#readChanges = changeReader(options.changes['change.format'])
    this.#keptColumns = keptColumns(options.changes)
  }

  encode(record: SinkRecord): Output | Output[] | null {
    if (record.value === null) return this.#tombstone(record)
    const changes = this.#readChanges(record)
    if (changes?.length === 0) return this.#notice(record)
    if (changes) return changes.flatMap((change, index) => this.#change(change, record, index))
    return this.#plain(record, this.#place(record, null), rowOf(record.value, record.valueSchema))
  }

  #notice(record: SinkRecord): Output | null {
    const start = this.#options.isLog ? undefined : snapshotStart(record)
    if (!start) return null
    const target = this.#place(record, sourceTable(start)).target(null, 'start')
    return { target, key: changeKey(start, record, '', true), data: '' }
  }

  #tombstone(record: SinkRecord): Output | null {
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
  #plain(record: SinkRecord, place: Place, whole: Row, table = record.topic, index = 0): Output {
    const { isLog, routing, method } = this.#options
    const key = rowKey(record)
    const names = this.#idFieldsOf(table)
    const isByKey = names.length === 0 && !isLog && key.value !== null
    const id = isByKey ? keyId(key) : names.length > 0 ? fieldsId(names, whole) : fitId(keylessKey(record, index))
    const address = { index: place.destination.name, id, routing: routingOf(routing, key.value, whole.fields) }
    const row = withoutReserved(whole, id)
    const kept = this.#keptColumns(row.fields)
    const details = kept.length === 0 || isLog ? undefined : { kept }
    // Offsets are in order only for records with one key, as those share a partition.
    const data = this.#lines(address, this.#version(isByKey ? offsetVersion(record) : null), row, kept, record)
    const target = place.target(row.schema && propertiesOf(row.schema), 'put', details)
    const mayMove =
      routing !== null &&
      method === 'index' &&
      (isByKey ? routingIn(routing, key.value, null) === '' : names.length > 0 && !names.includes(routing.path.join()))
    return { target: mayMove ? place.unrouted(target) : target, key: id, data }
  }

  #change(change: RowChange, record: SinkRecord, index: number): Output[] {
    const { operation, after } = change
    const schema = sentSchema(change)
    const { isLog, truncates } = this.#options
    if (operation === 'truncate' ? isLog || !truncates : isLog && operation === 'delete') return []
    const place = this.#place(record, sourceTable(change))
    if (operation === 'truncate') return [this.#truncate(place, change, record)]
    if (operation === 'delete')
      return [this.#delete(place, change, record, actionOf(change), this.#former(place, change, record))]
    if (after === null) throw new BadRecordError('The change event has no row in its field "after"')
    if (isLog) return [this.#plain(record, place, { fields: after, schema }, change.table ?? record.topic, index)]

    const ownId = this.#idOf(change, record, after)
    const id = ownId ?? (operation === 'update' ? noKey() : fitId(keylessKey(record, index)))
    const routing = routingOf(this.#options.routing, change.key.value, after)
    const address = { index: place.destination.name, id, routing }
    const mayMove = operation === 'update' && (routing !== undefined || this.#options.idFields.length > 0)
    const former = mayMove ? this.#former(place, change, record) : address
    const hasMoved = former.id !== id || (former.routing !== undefined && former.routing !== routing)
    const row = withoutReserved({ fields: after, schema }, id)
    const kept = this.#keptColumns(row.fields)
    const details = stepDetails(change, record, kept, hasMoved ? former.id : this.#formerId(change, record, after))
    const target = place.target(row.schema && propertiesOf(row.schema), hasMoved ? 'arrive' : actionOf(change), details)
    const written = {
      target: routing !== undefined && former.routing === undefined ? place.unrouted(target) : target,
      key: changeKey(change, record, id, ownId === undefined),
      data: this.#lines(address, this.#changeVersion(change, record), row, kept, record),
    }
    return hasMoved ? [this.#delete(place, change, record, 'leave', former), written] : [written]
  }

  #truncate(place: Place, change: RowChange, record: SinkRecord): Output {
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
  ): Output {
    const target = place.target(null, action, stepDetails(change, record))
    return {
      target: this.#options.routing && address.routing === undefined ? place.unrouted(target) : target,
      key: changeKey(change, record, address.id),
      data: deleteLine(address, this.#changeVersion(change, record)),
    }
  }

  #lines(address: Identified, version: Version, whole: Row, kept: readonly string[], record: SinkRecord): string {
    const { isDataStream, method, dataStreams } = this.#options
    const omitted = isDataStream && TIMESTAMP in whole.fields ? [...kept, TIMESTAMP] : kept
    const { fields, schema } = omitted.length === 0 ? whole : without(whole, omitted)
    const source = readableJson(fields, schema)
    if (!isDataStream) return method === 'upsert' ? upsertLines(address, source) : indexLines(address, version, source)
    const timestamp = timestampOf(whole.fields, whole.schema, dataStreams.timestampFields, record)
    return createLines(address, withTimestamp(source, timestamp))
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

  #place({ topic }: SinkRecord, table: SourceTable | null): Place {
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
  return (record) => encoder.encode(record)
}
