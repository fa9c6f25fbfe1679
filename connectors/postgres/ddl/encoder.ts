// The encoder of a mirror. Rows are encoded ahead of the writer, so the catalog may not have their table's shape yet. The
// writer therefore notes each change that it meets as a pending plan, and has the rows after it encoded again.
//
// DDL locks its table, so that table's rows are of the old shape before the change's position and of the new one after it.
import {
  BuiltSlots,
  faultKind,
  fieldsNamed,
  isStruct,
  messageOf,
  type BadRecordError,
  type ConnectorContext,
  type Encoded,
  type IndexedEncoder,
  type IndexedRecord,
  type Output,
  type Schema,
  type Slot,
  type PlanLookup,
  type Struct,
} from '../../../sdk/index.ts'
import { rowEncoder } from '../encode/encoder.ts'
import { quoteTable } from '../names.ts'
import type { Options } from '../options.ts'
import type { Plan, RowTarget, Shape, Target } from '../target.ts'
import {
  INSTRUCTIONS,
  PENDING_PLANS,
  type Answer,
  type InstructionTarget,
  type Question,
  type PendingPlan,
  type Refusal,
} from './instructions.ts'
import { withSchema } from './naming.ts'

const text = (value: unknown): string => (typeof value === 'string' ? value : '')

const envelopeOf = fieldsNamed('op', 'source')
const originOf = fieldsNamed('schema', 'lsn', 'snapshot', 'sequence')

const structIn = (slot: Slot): Struct => (slot.isStruct ? (slot.value() as Struct) : {})

function instruction(kind: InstructionTarget['kind'], source: Struct, data: string): Encoded<InstructionTarget> {
  const origin = { name: text(source.name), db: text(source.db), connector: text(source.connector) }
  const key = typeof source.lsn === 'bigint' || typeof source.lsn === 'number' ? String(source.lsn) : '0'
  return { target: { action: 'instruction', kind, source: origin }, key, data }
}

function readLog({ op, after }: Struct, source: Struct, prefix: string): Encoded<InstructionTarget> | null {
  if (source.table !== 'log' || op !== 'c' || !isStruct(after) || after.pipeline !== prefix) return null
  const kind = INSTRUCTIONS.find((known) => known === after.kind)
  if (kind === undefined) {
    const message = `The source's penstock.log has an entry of the kind ${text(after.kind)}, which this release cannot read`
    const refusal: Refusal = { isFatal: true, message, hint: 'Run the release that wrote source.sql, or a later one.' }
    return after.kind === 'heartbeat' ? null : instruction('refusal', source, JSON.stringify(refusal))
  }
  // A change is committed at once: it holds locks, and a new label of an enum cannot be used until then.
  const endsBatch = kind === 'mark' || kind === 'end'
  return { ...instruction(kind, source, text(after.body)), ...(endsBatch && { endsBatch }) }
}

/**
 * A snapshot that is taken in mid-stream has no exact place among the transactions, and does not say which rows are gone.
 * A mirror has every change already, and its signal table sends a refill instead. The first snapshot follows no commit.
 */
function isSnapshotOnDemand(op: Slot, source: Slot): boolean {
  const { snapshot, sequence } = originOf(source)
  return op.text() === 'r' && (snapshot.text() === 'incremental' || sequence.text().startsWith('["'))
}

/** The stream does not say that the log's `id` is `NOT NULL`, so only a Debezium that reads the catalog knows it. */
function readsCatalog({ valueSchema }: IndexedRecord): boolean {
  const field = (schema: Schema | null | undefined, name: string): Schema | undefined =>
    schema?.type === 'struct' ? schema.fields.find((it) => it.name === name)?.schema : undefined
  return field(field(valueSchema, 'after'), 'id')?.optional === false
}

const READS_CATALOG: Refusal = {
  isFatal: true,
  message: 'Debezium reads rows by the columns that their table has now, so it may have changed those before this DDL',
  hint:
    'Run penstock setup --apply again. Set inexact.value.handling=coerce until the sink has caught up, and run ' +
    'penstock verify --repair.',
}

export function mirrorEncoder(
  options: Options,
  prefix: string,
  ask: PlanLookup<Question, Answer>,
  context: ConnectorContext,
): IndexedEncoder<Target> {
  const noKey = new BuiltSlots().of(null, null)
  let stretches: { readonly from: bigint; readonly encode: IndexedEncoder<RowTarget> }[] | undefined

  function encoderAfter(pending: readonly PendingPlan[]): IndexedEncoder<RowTarget> {
    let encode: IndexedEncoder<RowTarget> | undefined
    const plan = (shape: Shape): Plan => {
      const table = withSchema(shape.table)
      const latest = pending.findLast((it) => quoteTable(it.plan.table) === quoteTable(table))
      const found = latest?.plan ?? (ask({ ...shape, table }) as Plan)
      // An enum's labels may change too, and Postgres refuses an unknown one by itself.
      return { ...found, columns: found.columns.map((column) => ({ ...column, enum: null })) }
    }
    return (record, output) => (encode ??= rowEncoder(options, plan, context))(record, output)
  }

  function encoderAt(lsn: Slot): IndexedEncoder<RowTarget> {
    if (!stretches) {
      const pending = ask(PENDING_PLANS) as readonly PendingPlan[]
      stretches = [-1n, ...pending.map((it) => BigInt(it.lsn))].map((from, count) => ({
        from,
        encode: encoderAfter(pending.slice(0, count)),
      }))
    }
    // The rows of an incremental snapshot have no position.
    const position = (stretches.length > 1 ? lsn.whole() : undefined) ?? Infinity
    let index = stretches.length - 1
    while (position < (stretches[index]?.from ?? -1n)) index--
    return (stretches[index] as (typeof stretches)[number]).encode
  }

  return (record, output) => {
    const { op, source } = envelopeOf(record.value)
    const { schema, lsn } = originOf(source)
    const { at, count } = output
    if (schema.text() === 'penstock') {
      const entry = readLog(structIn(record.value), structIn(source), prefix)
      const isDoubtful = entry?.target.kind === 'change' && !options.coercesValues && readsCatalog(record)
      if (entry)
        output.push(isDoubtful ? instruction('refusal', structIn(source), JSON.stringify(READS_CATALOG)) : entry)
      return
    }
    // Debezium makes it of the key that the table has now, which need not have told these rows apart.
    record.key = noKey
    record.keySchema = null
    try {
      if (!isSnapshotOnDemand(op, source)) encoderAt(lsn)(record, output as Output<RowTarget>)
    } catch (error) {
      // Only the writer can tell whether it is the record's fault, or that of a change which it has not met yet.
      const kind = faultKind(error)
      if (kind !== 'bad-record' && kind !== 'fatal') throw error
      const refusal: Refusal = {
        isFatal: kind === 'fatal',
        message: messageOf(error),
        hint: (error as BadRecordError).hint,
      }
      Object.assign(output, { at, count }).push(instruction('refusal', structIn(source), JSON.stringify(refusal)))
    }
  }
}
