import { FatalError, headerText, isList, isStruct } from '../../../sdk/index.ts'
import type { SinkRecord, Struct, Value } from '../../../sdk/index.ts'
import { parseTransactionId, rowPlace, rowPosition, soloPosition, textOf, wholeNumberOf } from './log-position.ts'
import type { TransactionId } from './log-position.ts'
import { BLANK_MARK, Dialect, Kind, MESSAGES, NO_POSITION, NOTHING, Trait } from './mark.ts'
import type { Mark } from './mark.ts'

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

function unreadable(problem: string, hint = 'Name the record in transaction.skip to pass over it.'): FatalError {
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

function transactionIdOf(value: Value | undefined): TransactionId {
  const parsed = parseTransactionId(textOf(value))
  if (parsed) return parsed
  throw unreadable('its transaction id is empty, too long, or not text')
}

/** The name that END has for a row's table. Oracle's goes without the database, as its topics do. */
function tableOf(source: Struct, dialect: Dialect): string {
  const [db, schema, table] = [textOf(source.db), textOf(source.schema), textOf(source.table)]
  if (schema === '') return `${db}.${table}`
  return dialect === Dialect.sqlServer ? `${db}.${schema}.${table}` : `${schema}.${table}`
}

/** A partition's rows nearly always share their table and their headers, so the last answer is kept. */
let lastTable: { readonly source: Struct; readonly dialect: Dialect; readonly name: string } | undefined
let lastRun: { readonly headers: SinkRecord['headers']; readonly id: string } | undefined

function rowTableOf(source: Struct, dialect: Dialect): string {
  const last = lastTable
  const isSame = last?.dialect === dialect && last.source.table === source.table && last.source.schema === source.schema
  if (isSame && last.source.db === source.db) return last.name
  return (lastTable = { source, dialect, name: tableOf(source, dialect) }).name
}

function runOf({ headers }: SinkRecord): string {
  if (lastRun?.headers !== headers) lastRun = { headers, id: headerText(headers, '__debezium.context.runId') ?? '' }
  return lastRun.id
}

function countedTable(collection: string, dialect: Dialect): string {
  // Each logical message is listed by itself, under the name of a Java object.
  if (collection.includes('LogicalDecodingMessageMonitor$')) return MESSAGES
  const hasDatabase = dialect === Dialect.oracle && collection.split('.').length > 2
  return hasDatabase ? collection.split('.').slice(-2).join('.') : collection
}

/** Each database of a SQL Server connector has a log of its own. */
function sourceOf(source: Struct): string {
  return source.connector === 'sqlserver' ? `${textOf(source.name)}/${textOf(source.db)}` : textOf(source.name)
}

/** Every field is spelled out, since spreading the blank mark is slow, and two records in five may be markers. */
function marker(
  kind: Kind,
  id: TransactionId,
  time: number,
  tables: readonly string[],
  counts: readonly number[],
): Mark {
  const { dialect, stream } = id
  // On Postgres the LSN in a BEGIN is that of a change, and says nothing of commit order.
  const commit = kind === Kind.begin && dialect === Dialect.postgres ? NO_POSITION : id.commit
  return {
    kind,
    trait: Trait.none,
    dialect,
    id: id.id,
    stream,
    commit,
    place: 0n,
    order: 0,
    tableOrder: 0,
    table: '',
    run: '',
    source: '',
    time,
    tables,
    counts,
  }
}

function readMarker(value: Struct): Mark {
  const id = transactionIdOf(value.id)
  const time = timeOf(value.ts_ms)
  if (value.status === 'BEGIN') return marker(Kind.begin, id, time, NOTHING, NOTHING)
  if (id.dialect === Dialect.postgres && id.commit === NO_POSITION) throw unreadable('its id has no LSN')
  const counts = new Map<string, number>()
  for (const entry of isList(value.data_collections) ? value.data_collections : []) {
    if (!isStruct(entry)) throw unreadable('data_collections is not a list of tables')
    const table = countedTable(textOf(entry.data_collection), id.dialect)
    counts.set(table, (counts.get(table) ?? 0) + countOf(entry.event_count, "a table's event_count"))
  }
  if (counts.size === 0 && countOf(value.event_count, 'event_count') > 0) {
    throw unreadable('it counts events, but lists no data_collections')
  }
  return marker(Kind.end, id, time, [...counts.keys()], [...counts.values()])
}

function rowTrait(record: SinkRecord, op: Value | undefined): Trait {
  if (op === 't') return Trait.truncate
  if (op === 'm') return Trait.message
  if (op === 'd' && record.headers.some(({ key }) => key === '__debezium.newkey')) return Trait.leavesKey
  if (op === 'c' && record.headers.some(({ key }) => key === '__debezium.oldkey')) return Trait.takesKey
  return Trait.none
}

function readRow(record: SinkRecord, trait: Trait, source: Struct, block: Struct): Mark {
  const transaction = transactionIdOf(block.id)
  const position = rowPosition(transaction, source)
  if (source.table === undefined && trait !== Trait.message) {
    const hint = "Transactions are read from Debezium's connectors for Postgres, MySQL, MariaDB, Oracle and SQL Server."
    throw unreadable('it has no source.table', hint)
  }
  return {
    kind: Kind.row,
    trait,
    dialect: position.dialect,
    id: transaction.id,
    stream: position.stream,
    commit: position.commit,
    place: rowPlace(transaction, source),
    order: countOf(block.total_order, 'transaction.total_order'),
    tableOrder: countOf(block.data_collection_order, 'transaction.data_collection_order'),
    table: trait === Trait.message ? MESSAGES : rowTableOf(source, position.dialect),
    run: runOf(record),
    source: sourceOf(source),
    time: timeOf(source.ts_ms),
    tables: NOTHING,
    counts: NOTHING,
  }
}

function readSolo(trait: Trait, source: Struct): Mark {
  const position = soloPosition(source)
  const facts = { ...BLANK_MARK, trait, source: sourceOf(source), time: timeOf(source.ts_ms) }
  return position ? { ...facts, ...position, kind: Kind.solo } : facts
}

function readChange(record: SinkRecord, value: Struct, source: Struct): Mark {
  if (source.snapshot === 'incremental') return { ...BLANK_MARK, source: sourceOf(source) }
  const block = value.transaction
  if (value.op === 'r' || (!isStruct(block) && SNAPSHOT_TRAITS.has(source.snapshot))) {
    const trait = SNAPSHOT_TRAITS.get(source.snapshot) ?? Trait.none
    return { ...BLANK_MARK, kind: Kind.snapshot, trait, table: tableOf(source, Dialect.none), source: sourceOf(source) }
  }
  const trait = rowTrait(record, value.op)
  // In a binlog a truncate is DDL. MariaDB opens a transaction for it, and never ends that.
  const isDdl = trait === Trait.truncate && textOf(source.file) !== ''
  if (isStruct(block) && !isDdl) return readRow(record, trait, source, block)
  if (trait === Trait.truncate || trait === Trait.message) return readSolo(trait, source)
  return { ...BLANK_MARK, trait: Trait.unattributed, source: sourceOf(source) }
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
export function readMark(record: SinkRecord, transactionTopic: string): Mark {
  const { value } = record
  if (value === null) return TOMBSTONE
  const isInTransactionTopic = record.origin.topic === transactionTopic
  if (isStruct(value)) {
    const { source } = value
    if (isStruct(source) && typeof value.op === 'string') return readChange(record, value, source)
    if (isStruct(source) && ('ddl' in value || 'tableChanges' in value)) {
      if (!SNAPSHOT_TRAITS.has(source.snapshot)) return readSolo(Trait.schemaChange, source)
      return { ...BLANK_MARK, trait: Trait.schemaChange }
    }
    if ((value.status === 'BEGIN' || value.status === 'END') && 'id' in value) {
      if (isInTransactionTopic) return readMarker(value)
      if ('data_collections' in value) {
        const hint = 'Set transaction.topic to that topic, or leave it out of the subscription.'
        throw unreadable(`it is a transaction marker, but transaction.topic is ${transactionTopic}`, hint)
      }
    }
    if (isHeartbeat(record, value)) return HEARTBEAT
  }
  if (isInTransactionTopic) refuseUnparsedMarker(value)
  return BLANK_MARK
}
