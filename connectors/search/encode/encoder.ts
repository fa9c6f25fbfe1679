import { BadRecordError, getField, isSourceNotice, isStruct, readableJson, readChange } from '../../../sdk/index.ts'
import { perText, rowKey, unavailableValueTest } from '../../../sdk/index.ts'
import type { Encoded, Encoder, RowChange, SinkRecord, Value } from '../../../sdk/index.ts'
import { createLines, deleteLine, indexLines, upsertLines, type Address, type Version } from '../actions.ts'
import { indexName, needsChange } from '../names.ts'
import type { Options } from '../options.ts'
import type { PlainTarget } from '../target.ts'
import { rowOf, without, type Row } from './fields.ts'
import { coordinatesId, fieldText, joinId, keyId, routingOf } from './ids.ts'
import { propertiesOf } from './mapping.ts'
import { TIMESTAMP, timestampOf, withTimestamp } from './stream-source.ts'
import { Place } from './targets.ts'

type Output = Encoded<PlainTarget> | Encoded<PlainTarget>[] | null

interface Identity {
  readonly address: Address & { readonly id: string }
  readonly version: Version
}

function isTablesOwn(topic: string, table: string): boolean {
  // Debezium puts an underscore for whatever a topic's name cannot hold.
  const name = table.replace(/[^\w.-]/g, '_').toLowerCase()
  return `.${topic.toLowerCase()}`.endsWith(`.${name}`)
}

/** Encodes plain records and Debezium's changes. */
class DocumentEncoder {
  readonly #options: Options
  readonly #placeOf = perText((_, [topic, change]: [string, RowChange | null]) => this.#newPlace(topic, change))
  readonly #idFieldsOf = perText((table) => idFieldsOf(table, this.#options.idFields))
  readonly #isUnavailable: (value: Value | undefined) => boolean
  /** Whether each record is a document of its own, which no later record finds again. */
  readonly #isLog: boolean

  constructor(options: Options) {
    this.#options = options
    this.#isUnavailable = unavailableValueTest(options.placeholder)
    this.#isLog = options.isDataStream || (options.ignoresKey && options.idFields.length === 0)
  }

  encode(record: SinkRecord): Output {
    if (record.value === null) return this.#tombstone(record)
    const change = readChange(record)
    if (change) return this.#change(change, record)
    if (isSourceNotice(record)) return null
    const [place, row] = [this.#place(record, null), rowOf(record.value, record.valueSchema)]
    return this.#write(place, this.#identify(place, record, null, row), row, record)
  }

  #tombstone(record: SinkRecord): Output {
    const { onNull, indexName: template, idFields } = this.#options
    if (onNull === 'fail') throw new BadRecordError('The record is a tombstone, and behavior.on.null.values is fail')
    // One that follows a change event cannot name the table or the row, and the event has done the work.
    if (onNull === 'ignore' || this.#isLog || record.key === null || needsChange(template ?? '')) return null
    const { value: key, schema } = rowKey(record)
    const fields = isStruct(key) ? key : {}
    const names = this.#idFieldsOf(record.topic)
    if (idFields.length > 0 && (names.length === 0 || names.some((name) => !Object.hasOwn(fields, name)))) return null
    const place = this.#place(record, null)
    return this.#delete(place, this.#identify(place, record, null, rowOf(fields, schema)))
  }

  #change(change: RowChange, record: SinkRecord): Output {
    const { operation, before, after, rowSchema: schema } = change
    if (this.#isLog && (operation === 'delete' || operation === 'truncate')) return null
    const place = this.#place(record, change)
    if (operation === 'truncate') return this.#truncate(place, change, record)
    const earlier = before && { fields: before, schema }
    if (operation === 'delete') return this.#delete(place, this.#identify(place, record, change, earlier))
    if (after === null) throw new BadRecordError('The change event has no row in its field "after"')

    const row = { fields: after, schema }
    const identity = this.#identify(place, record, change, row)
    const written = this.#write(place, identity, row, record, change.isKeyChange)
    const mayMove = this.#options.routing !== null || this.#options.idFields.length > 0
    if (!earlier || !mayMove || this.#isLog) return written
    const old = this.#identify(place, record, change, earlier)
    const hasMoved = old.address.id !== identity.address.id || old.address.routing !== identity.address.routing
    return hasMoved ? [this.#delete(place, old), written] : written
  }

  #truncate({ destination }: Place, { table }: RowChange, { topic }: SinkRecord): Output {
    const { truncates, indexName: template } = this.#options
    if (!truncates) return null
    const isByTopic = template?.includes('${topic}') === true && table !== null && isTablesOwn(topic, table)
    if (template === null || template.includes('${table}') || isByTopic) {
      return { target: { kind: 'truncate', destination }, key: '', data: '' }
    }
    throw new BadRecordError(
      `${destination.name} may hold other tables too, so it is not emptied for a truncate of ${table ?? 'one'}. ` +
        'Put ${table} in index.name, or set truncate.enabled=false',
    )
  }

  #write(
    place: Place,
    { address, version }: Identity,
    whole: Row,
    record: SinkRecord,
    hasMoved = false,
  ): Encoded<PlainTarget> {
    const { isDataStream, method, dataStreams } = this.#options
    const kept = this.#unavailableFields(whole)
    const omitted = isDataStream && TIMESTAMP in whole.fields ? [...kept, TIMESTAMP] : kept
    const { fields, schema } = omitted.length === 0 ? whole : without(whole, omitted)
    const source = readableJson(fields, schema)
    const target = place.target(whole.schema && propertiesOf(whole.schema))
    const key = address.id
    if (isDataStream) {
      const timestamp = timestampOf(whole.fields, whole.schema, dataStreams.timestampFields, record)
      return { target, key, data: createLines(address, withTimestamp(source, timestamp)) }
    }
    if (method === 'upsert') return { target, key, data: upsertLines(address, source) }
    return {
      target: kept.length > 0 ? place.keeping(target, kept, hasMoved) : target,
      key,
      data: indexLines(address, version, source),
    }
  }

  #delete(place: Place, { address, version }: Identity): Encoded<PlainTarget> {
    return { target: place.target(null), key: address.id, data: deleteLine(address, version) }
  }

  #unavailableFields({ fields }: Row): readonly string[] {
    const names: string[] = []
    for (const name in fields) if (this.#isUnavailable(fields[name])) names.push(name)
    return names
  }

  #identify({ destination }: Place, record: SinkRecord, change: RowChange | null, row: Row | null): Identity {
    const { routing, usesVersions, method } = this.#options
    const key = rowKey(record)
    const names = this.#idFieldsOf(change?.table ?? record.topic)
    const isByKey = names.length === 0 && !this.#isLog && key.value !== null
    if (isByKey && change && row) requireRowsKey(key.value, row)
    const id = isByKey ? keyId(key) : names.length > 0 ? fieldsId(names, row) : this.#keylessId(record, change)
    // Offsets are in order only for records with one key, as those share a partition.
    const isVersioned = isByKey && usesVersions && method === 'index'
    return {
      address: { index: destination.name, id, routing: routingOf(routing, key.value, row?.fields ?? null) },
      version: isVersioned ? [record.offset, 'external_gte'] : null,
    }
  }

  #keylessId(record: SinkRecord, change: RowChange | null): string {
    if (this.#isLog || (change?.operation !== 'update' && change?.operation !== 'delete')) return coordinatesId(record)
    throw new BadRecordError('The change has no key to find its document by. Set id.fields')
  }

  #place({ topic }: SinkRecord, change: RowChange | null): Place {
    const name = change ? `${topic}\0${change.database}\0${change.namespace}\0${change.table}` : topic
    return this.#placeOf(name, [topic, change])
  }

  #newPlace(topic: string, change: RowChange | null): Place {
    const { table = null, namespace = null, database = null } = change ?? {}
    const byDefault = table === null || isTablesOwn(topic, table) ? '${topic}' : '${topic}.${table}'
    const name = indexName(this.#options.indexName ?? byDefault, {
      topic,
      table,
      schema: namespace ?? database,
      database,
    })
    return new Place({ name, isDataStream: this.#options.isDataStream, mustExist: false })
  }
}

/** The entries for this table if there are any, else those for every table. */
function idFieldsOf(table: string, entries: readonly string[]): readonly string[] {
  const own = entries.filter((entry) => entry.toLowerCase().startsWith(`${table.toLowerCase()}:`))
  return own.length > 0
    ? own.map((entry) => entry.slice(table.length + 1))
    : entries.filter((entry) => !entry.includes(':'))
}

/** A change event may be keyed by something else, such as its transaction, and then many rows would share an id. */
function requireRowsKey(key: Value, { fields }: Row): void {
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

export function documentEncoder(options: Options): Encoder<PlainTarget> {
  const encoder = new DocumentEncoder(options)
  return (record) => encoder.encode(record)
}
