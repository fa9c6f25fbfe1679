// Reads Debezium's transaction metadata: BEGIN and END markers in one topic, and a `transaction` block on each change.
import { FatalError, headerText, isList, isStruct, unwrapCloudEvent } from '../../../sdk/index.ts'
import type { SinkRecord, Struct, Value } from '../../../sdk/index.ts'
import type { TransactionConfig } from '../config.ts'
import { locateEvent, MESSAGES, parseTransactionId } from '../sources/index.ts'
import { textOf, wholeNumberOf, type Located, type Source } from '../sources/source.ts'
import { digestOf } from './digest.ts'
import { BLANK_MARK, Kind, NOTHING, Trait, type Mark } from './mark.ts'

const TOMBSTONE: Mark = { ...BLANK_MARK, kind: Kind.tombstone }
const HEARTBEAT: Mark = { ...BLANK_MARK, kind: Kind.heartbeat }

const SNAPSHOT_TRAITS = new Map<Value | undefined, Trait>([
  [true, Trait.none],
  ['true', Trait.none],
  ['first', Trait.firstOfSnapshot],
  ['first_in_data_collection', Trait.none],
  ['last_in_data_collection', Trait.lastOfTable],
  ['last', Trait.lastOfSnapshot],
])

function unreadable(problem: string, hint = 'Name the record in transaction.skip to go on without it.'): FatalError {
  return new FatalError(`Its place in a source transaction cannot be told: ${problem}`, { hint })
}

function countOf(value: Value | undefined, field: string): number {
  const count = typeof value === 'number' ? value : Number(wholeNumberOf(value))
  if (!Number.isSafeInteger(count) || count < 0) throw unreadable(`${field} is not a count`)
  return count
}

function timeOf(value: Value | undefined): number {
  return typeof value === 'number' || typeof value === 'bigint' ? Number(value) : 0
}

function transactionOf(id: Value | undefined): Located {
  const transaction = parseTransactionId(textOf(id))
  if (transaction) return transaction
  throw unreadable('its transaction id is empty, too long, or not text')
}

function tableOf({ db, schema, table }: Struct): string {
  return `${textOf(schema) || textOf(db)}.${textOf(table)}`
}

/** A partition's rows nearly always share their table and their headers, so the last answer is kept. */
let lastTable: { readonly origin: Struct; readonly source: Source; readonly name: string } | undefined
let lastStart: { readonly headers: SinkRecord['headers']; readonly id: string } | undefined

function rowTableOf(origin: Struct, source: Source): string {
  const last = lastTable
  const isSame = last?.source === source && last.origin.table === origin.table && last.origin.schema === origin.schema
  if (isSame && last.origin.db === origin.db) return last.name
  return (lastTable = { origin, source, name: source.tableOf?.(origin) ?? tableOf(origin) }).name
}

function startOf({ headers }: SinkRecord): string {
  if (lastStart?.headers !== headers) lastStart = { headers, id: headerText(headers, '__debezium.context.runId') ?? '' }
  return lastStart.id
}

/** Every field is spelled out, since spreading the blank mark is slow, and most records come this way. */
function markAt(kind: Kind, at: Located, time: number): { -readonly [Field in keyof Mark]: Mark[Field] } {
  const { source, id, stream, commit, previous, place } = at
  return {
    kind,
    trait: Trait.none,
    source,
    id,
    stream,
    commit,
    previous,
    place,
    digest: 0n,
    hasKey: false,
    mayHaveTwin: false,
    order: 0,
    tableOrder: 0,
    table: '',
    start: '',
    server: '',
    time,
    tables: NOTHING,
    counts: NOTHING,
  }
}

function readMarker(value: Struct): Mark {
  const transaction = transactionOf(value.id)
  const { source } = transaction
  if (value.status === 'BEGIN') return markAt(Kind.begin, transaction, timeOf(value.ts_ms))
  const counts = new Map<string, number>()
  for (const entry of isList(value.data_collections) ? value.data_collections : []) {
    if (!isStruct(entry)) throw unreadable('data_collections is not a list of tables')
    const collection = textOf(entry.data_collection)
    const table = source.countedAs?.(collection) ?? collection
    counts.set(table, (counts.get(table) ?? 0) + countOf(entry.event_count, "a table's event_count"))
  }
  if (counts.size === 0 && countOf(value.event_count, 'event_count') > 0) {
    throw unreadable('it counts events, but lists no data_collections')
  }
  const tables = [...counts.keys()]
  const end = markAt(Kind.end, source.locateEnd?.(transaction, tables) ?? transaction, timeOf(value.ts_ms))
  end.tables = tables
  end.counts = [...counts.values()]
  return end
}

function rowTrait(record: SinkRecord, op: Value | undefined): Trait {
  if (op === 't') return Trait.truncate
  if (op === 'm') return Trait.message
  if (op === 'd' && record.headers.some(({ key }) => key === '__debezium.newkey')) return Trait.leavesKey
  if (op === 'c' && record.headers.some(({ key }) => key === '__debezium.oldkey')) return Trait.takesKey
  return Trait.none
}

function readRow(record: SinkRecord, value: Struct, trait: Trait, transaction: Located): Mark {
  const [origin, block] = [value.source as Struct, value.transaction as Struct]
  if (origin.table === undefined && trait !== Trait.message) {
    const hint = "Transactions are read from Debezium's connectors for Postgres, MySQL, MariaDB, Oracle and SQL Server."
    throw unreadable('it has no source.table', hint)
  }
  const row = markAt(Kind.row, transaction.source.locateRow(transaction, origin), timeOf(origin.ts_ms))
  const { source } = row
  row.trait = trait
  row.table = trait === Trait.message ? MESSAGES : rowTableOf(origin, source)
  row.digest = digestOf([row.table, value.op, source.detailOf?.(origin), value.before, value.after ?? value.message])
  row.hasKey = record.key !== null
  row.mayHaveTwin = source.hasEqualRows?.(isStruct(record.key), origin) ?? false
  row.order = countOf(block.total_order, 'transaction.total_order')
  row.tableOrder = countOf(block.data_collection_order, 'transaction.data_collection_order')
  row.start = startOf(record)
  row.server = textOf(origin.name)
  return row
}

function readEvent(trait: Trait, value: Struct, origin: Struct): Mark {
  const position = locateEvent(origin)
  const facts = { ...BLANK_MARK, trait, server: textOf(origin.name), time: timeOf(origin.ts_ms) }
  if (!position) return facts
  const previous = position.source.isNumbered ? position.commit - 1n : facts.previous
  const digest = digestOf([tableOf(origin), value.ddl, value.message])
  return { ...facts, ...position, kind: Kind.event, previous, digest }
}

function readChange(record: SinkRecord, value: Struct, origin: Struct, config: TransactionConfig): Mark {
  if (origin.snapshot === 'incremental') return { ...BLANK_MARK, server: textOf(origin.name) }
  const block = value.transaction
  if (value.op === 'r' || (!isStruct(block) && SNAPSHOT_TRAITS.has(origin.snapshot))) {
    const trait = SNAPSHOT_TRAITS.get(origin.snapshot) ?? Trait.none
    return { ...BLANK_MARK, kind: Kind.snapshot, trait, table: tableOf(origin), server: textOf(origin.name) }
  }
  const trait = rowTrait(record, value.op)
  const transaction = isStruct(block) ? transactionOf(block.id) : undefined
  if (transaction && !(trait === Trait.truncate && transaction.source.truncatesAlone)) {
    const risk = transaction.source.riskOf?.(origin)
    if (!risk || config['transaction.accept.risks'].includes(risk.name)) {
      return readRow(record, value, trait, transaction)
    }
    throw new FatalError(`${risk.problem}, and this change is from ${textOf(origin.version).slice(0, 40)}`, {
      hint: `${risk.cure}. To apply the changes that it has written, set transaction.accept.risks=${risk.name}.`,
    })
  }
  if (trait === Trait.truncate || trait === Trait.message) return readEvent(trait, value, origin)
  return { ...BLANK_MARK, trait: Trait.unattributed, server: textOf(origin.name) }
}

function isHeartbeat(record: SinkRecord, value: Struct): boolean {
  if (!('ts_ms' in value) || Object.keys(value).length > 1) return false
  return (isStruct(record.key) && 'serverName' in record.key) || record.origin.topic.includes('heartbeat')
}

/** Markers that pass for plain data would turn transactions off without a word. */
function refuseUnparsedMarker(value: Value): void {
  if (isStruct(value) && 'schema' in value && isStruct(value.payload) && 'event_count' in value.payload) {
    throw unreadable('the marker is still wrapped in its schema', 'Set value.converter.schemas.enable=true.')
  }
  const text = value instanceof Uint8Array ? Buffer.from(value).toString() : textOf(value)
  if (text.includes('"data_collections"')) {
    throw unreadable('the marker was not parsed', 'Use a value.converter that reads fields, such as JsonConverter.')
  }
}

/** Goes by the shape of the value alone: schemas may be absent, or renamed by a router. */
export function readMark(given: SinkRecord, config: TransactionConfig): Mark {
  const record = unwrapCloudEvent(given)
  const { value } = record
  if (value === null) return TOMBSTONE
  const transactionTopic = config['transaction.topic']
  const isInTransactionTopic = record.origin.topic === transactionTopic
  if (isStruct(value)) {
    const origin = value.source
    if (isStruct(origin) && typeof value.op === 'string') return readChange(record, value, origin, config)
    if (isStruct(origin) && ('ddl' in value || 'tableChanges' in value)) {
      if (!SNAPSHOT_TRAITS.has(origin.snapshot)) return readEvent(Trait.schemaChange, value, origin)
      return { ...BLANK_MARK, trait: Trait.schemaChange }
    }
    if ((value.status === 'BEGIN' || value.status === 'END') && 'id' in value) {
      if (isInTransactionTopic) return readMarker(value)
      if ('data_collections' in value) {
        const hint = 'Set transaction.topic to that topic, or leave it out of the subscription.'
        throw unreadable(`it is a transaction marker, but transaction.topic is ${String(transactionTopic)}`, hint)
      }
    }
    if (isHeartbeat(record, value)) return HEARTBEAT
  }
  if (isInTransactionTopic) refuseUnparsedMarker(value)
  return BLANK_MARK
}
