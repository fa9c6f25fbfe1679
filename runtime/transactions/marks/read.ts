// Reads Debezium's transaction metadata: BEGIN and END markers in one topic, and a `transaction` block on each change.
import { FatalError, fieldsNamed, headerText, IndexedRecord, isList, isStruct, perSlot } from '../../../sdk/index.ts'
import { Slot, unwrapCloudEvent, type Header, type Value } from '../../../sdk/index.ts'
import type { TransactionConfig } from '../config.ts'
import { locateEvent, MESSAGES, parseTransactionId } from '../sources/index.ts'
import { wholeNumberIn, type Located, type Source } from '../sources/source.ts'
import { digestOf, digestOfChange } from './digest.ts'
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

const envelopeOf = fieldsNamed(
  ...(['op', 'source', 'transaction', 'before', 'after', 'message', 'ddl', 'tableChanges', 'specversion'] as const),
  ...(['status', 'id', 'event_count', 'data_collections', 'ts_ms'] as const),
)
const originOf = fieldsNamed('name', 'db', 'schema', 'table', 'snapshot', 'ts_ms', 'ts_us')
const numbersOf = fieldsNamed('id', 'total_order', 'data_collection_order')

type Envelope = ReturnType<typeof envelopeOf>

const unwrapped = new IndexedRecord()
const listed = new Slot(null)

function unreadable(problem: string, hint = 'Name the record in transaction.skip to go on without it.'): FatalError {
  return new FatalError(`Its place in a source transaction cannot be told: ${problem}`, { hint })
}

function countOf(slot: Slot, field: string): number {
  const count = slot.isText ? Number(wholeNumberIn(slot)) : slot.float()
  if (!Number.isSafeInteger(count) || count < 0) throw unreadable(`${field} is not a count`)
  return count
}

function timeOf(slot: Slot): number {
  return slot.float() || 0
}

function transactionOf(id: Slot): Located {
  const transaction = parseTransactionId(id.text())
  if (transaction) return transaction
  throw unreadable('its transaction id is empty, too long, or not text')
}

function tableOf(origin: Slot): string {
  const { db, schema, table } = originOf(origin)
  return `${schema.text() || db.text()}.${table.text()}`
}

/** The rows of one shape nearly always share their table, and those of a partition their headers. */
const lastTableOf = perSlot(() => ({
  source: undefined as Source | undefined,
  db: '',
  schema: '',
  table: '',
  name: '',
}))
let lastStart: { readonly headers: readonly Header[]; readonly id: string } | undefined

function rowTableOf(origin: Slot, source: Source): string {
  const last = lastTableOf(origin)
  const fields = originOf(origin)
  const db = fields.db.text()
  const schema = fields.schema.text()
  const table = fields.table.text()
  if (last.source === source && last.table === table && last.schema === schema && last.db === db) return last.name
  return Object.assign(last, { source, db, schema, table, name: source.tableOf?.(origin) ?? tableOf(origin) }).name
}

function startOf({ headers }: IndexedRecord): string {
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
    skipsRest: false,
    order: 0,
    tableOrder: 0,
    table: '',
    start: '',
    server: '',
    time,
    micros: -1,
    tables: NOTHING,
    counts: NOTHING,
  }
}

/** Gives END its tables, and how many rows each has. */
function count(
  end: { tables: readonly string[]; counts: readonly number[] },
  collections: Value,
  source: Source,
): void {
  const counts = new Map<string, number>()
  for (const entry of isList(collections) ? collections : []) {
    if (!isStruct(entry)) throw unreadable('data_collections is not a list of tables')
    const collection = typeof entry.data_collection === 'string' ? entry.data_collection : ''
    const table = source.countedAs?.(collection) ?? collection
    counts.set(table, (counts.get(table) ?? 0) + countOf(listed.set(entry.event_count), "a table's event_count"))
  }
  end.tables = [...counts.keys()]
  end.counts = [...counts.values()]
}

function readMarker(value: Envelope): Mark {
  const transaction = transactionOf(value.id)
  const { source } = transaction
  if (value.status.text() === 'BEGIN') return markAt(Kind.begin, transaction, timeOf(value.ts_ms))
  const end = markAt(Kind.end, transaction, timeOf(value.ts_ms))
  count(end, value.data_collections.value(), source)
  if (end.tables.length === 0 && countOf(value.event_count, 'event_count') > 0) {
    throw unreadable('it counts events, but lists no data_collections')
  }
  return source.locateEnd ? Object.assign(end, source.locateEnd(transaction, end.tables)) : end
}

function rowTrait(record: IndexedRecord, op: string): Trait {
  if (op === 't') return Trait.truncate
  if (op === 'm') return Trait.message
  if (op === 'd' && record.headers.some(({ key }) => key === '__debezium.newkey')) return Trait.leavesKey
  if (op === 'c' && record.headers.some(({ key }) => key === '__debezium.oldkey')) return Trait.takesKey
  return Trait.none
}

function readRow(record: IndexedRecord, value: Envelope, trait: Trait, transaction: Located): Mark {
  const { source: origin, before, after, message } = value
  const fields = originOf(origin)
  const block = numbersOf(value.transaction)
  if (fields.table.isAbsent && trait !== Trait.message) {
    const hint = "Transactions are read from Debezium's connectors for Postgres, MySQL, MariaDB, Oracle and SQL Server."
    throw unreadable('it has no source.table', hint)
  }
  const row = markAt(Kind.row, transaction.source.locateRow(transaction, origin), timeOf(fields.ts_ms))
  const { source } = row
  row.trait = trait
  row.table = trait === Trait.message ? MESSAGES : rowTableOf(origin, source)
  row.digest = digestOfChange(
    row.table,
    value.op.text(),
    source.detailOf?.(origin),
    before,
    after.isNull ? message : after,
  )
  row.hasKey = !record.key.isNull
  row.mayHaveTwin = source.hasEqualRows?.(record.key.isStruct, origin) ?? false
  row.order = countOf(block.total_order, 'transaction.total_order')
  row.tableOrder = countOf(block.data_collection_order, 'transaction.data_collection_order')
  if (row.tableOrder === 2) row.skipsRest = source.skipsRest?.(origin) ?? false
  const micros = fields.ts_us.float() - 1000 * row.time
  row.micros = micros >= 0 && micros < 1000 ? micros | 0 : -1
  row.start = startOf(record)
  row.server = fields.name.text()
  return row
}

function readEvent(trait: Trait, { source: origin, ddl, message }: Envelope): Mark {
  const [position, { name, ts_ms: time }] = [locateEvent(origin), originOf(origin)]
  const facts = { ...BLANK_MARK, trait, server: name.text(), time: timeOf(time) }
  if (!position) return facts
  const previous = position.source.isNumbered ? position.commit - 1n : facts.previous
  const digest = digestOf([tableOf(origin), ddl.value(), message.value()])
  return { ...facts, ...position, kind: Kind.event, previous, digest }
}

/** Millions of rows in a row have the same mark. */
let lastOfSnapshot = BLANK_MARK

function snapshotMark(origin: Slot, trait: Trait, server: string): Mark {
  const table = rowTableOf(origin, BLANK_MARK.source)
  const last = lastOfSnapshot
  if (last.table === table && last.trait === trait && last.server === server) return last
  return (lastOfSnapshot = { ...BLANK_MARK, kind: Kind.snapshot, trait, table, server })
}

function readChange(record: IndexedRecord, value: Envelope, config: TransactionConfig): Mark {
  const { source: origin, transaction: block } = value
  const fields = originOf(origin)
  const op = value.op.text()
  const snapshot = fields.snapshot.value()
  if (snapshot === 'incremental') return { ...BLANK_MARK, server: fields.name.text() }
  if (op === 'r' || (!block.isStruct && SNAPSHOT_TRAITS.has(snapshot))) {
    return snapshotMark(origin, SNAPSHOT_TRAITS.get(snapshot) ?? Trait.none, fields.name.text())
  }
  const trait = rowTrait(record, op)
  const transaction = block.isStruct ? transactionOf(numbersOf(block).id) : undefined
  if (transaction && !(trait === Trait.truncate && transaction.source.truncatesAlone)) {
    const risk = transaction.source.riskOf?.(origin)
    if (!risk || config['transaction.accept.risks'].includes(risk.name)) {
      return readRow(record, value, trait, transaction)
    }
    throw new FatalError(`${risk.problem}, and this change is from ${origin.field('version').text().slice(0, 40)}`, {
      hint: `${risk.cure}. To apply the changes that it has written, set transaction.accept.risks=${risk.name}.`,
    })
  }
  if (trait === Trait.truncate || trait === Trait.message) return readEvent(trait, value)
  return { ...BLANK_MARK, trait: Trait.unattributed, server: fields.name.text() }
}

function isHeartbeat({ key, value, origin }: IndexedRecord): boolean {
  if (envelopeOf(value).ts_ms.isAbsent || value.names.length > 1) return false
  return !key.field('serverName').isAbsent || origin.topic.includes('heartbeat')
}

/** Markers that pass for plain data would turn transactions off without a word. */
function refuseUnparsedMarker(value: Slot): void {
  if (!value.field('schema').isAbsent && !value.field('payload').field('event_count').isAbsent) {
    throw unreadable('the marker is still wrapped in its schema', 'Set value.converter.schemas.enable=true.')
  }
  const built = value.isStruct ? null : value.value()
  const text = built instanceof Uint8Array ? Buffer.from(built).toString() : value.text()
  if (text.includes('"data_collections"')) {
    throw unreadable('the marker was not parsed', 'Use a value.converter that reads fields, such as JsonConverter.')
  }
}

/** Goes by the shape of the value alone: schemas may be absent, or renamed by a router. */
export function readMark(given: IndexedRecord, config: TransactionConfig): Mark {
  if (given.value.isNull) return TOMBSTONE
  const record = envelopeOf(given.value).specversion.isAbsent ? given : unwrapped.adopt(unwrapCloudEvent(given.build()))
  const value = envelopeOf(record.value)
  const transactionTopic = config['transaction.topic']
  const isInTransactionTopic = record.origin.topic === transactionTopic
  if (value.source.isStruct) {
    if (value.op.isText) return readChange(record, value, config)
    if (!value.ddl.isAbsent || !value.tableChanges.isAbsent) {
      if (!SNAPSHOT_TRAITS.has(originOf(value.source).snapshot.value())) return readEvent(Trait.schemaChange, value)
      return { ...BLANK_MARK, trait: Trait.schemaChange }
    }
  }
  const status = value.status.text()
  if ((status === 'BEGIN' || status === 'END') && !value.id.isAbsent) {
    if (isInTransactionTopic) return readMarker(value)
    if (!value.data_collections.isAbsent) {
      const hint = 'Set transaction.topic to that topic, or leave it out of the subscription.'
      throw unreadable(`it is a transaction marker, but transaction.topic is ${String(transactionTopic)}`, hint)
    }
  }
  if (isHeartbeat(record)) return HEARTBEAT
  if (isInTransactionTopic) refuseUnparsedMarker(record.value)
  return BLANK_MARK
}
