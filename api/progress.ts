// What `/progress` and `/overview` say of one connector.
import { LEVELS, REASON_CODES, type Health } from '../runtime/health/contract.ts'
import type { Facts, Reading } from '../runtime/health/facts.ts'
import { totalLag } from '../runtime/operations/lag.ts'
import { OUTCOMES } from '../runtime/task/accounts.ts'
import { partitionKey } from '../runtime/task/partition-key.ts'
import type { Struct, Value } from '../sdk/index.ts'
import { instant, integer, listOf, mapOf, object, oneOfWords, orNull, text } from './schemas.ts'

const number = { type: 'number' }
const perSecond = object({ records: number, transactions: number, bytes: number })
const reason = object(
  { code: oneOfWords(...REASON_CODES), level: oneOfWords(...LEVELS), cause: text, since: instant, cure: text },
  { skip: text },
)

const COUNTS = ['read', ...OUTCOMES, 'held'] as const

export const progressSchema = object({
  name: text,
  health: object({ level: oneOfWords(...LEVELS), reasons: listOf(reason) }),
  lag: orNull(object({ records: integer, seconds: number })),
  per_second: perSecond,
  last_transaction: orNull(object({ id: text, committed_at: orNull(instant), age_seconds: orNull(number) })),
  partitions: listOf(
    object({
      topic: text,
      partition: integer,
      task: orNull(integer),
      offset: integer,
      end_offset: integer,
      lag_records: integer,
      lag_seconds: orNull(number),
    }),
  ),
  tasks: listOf(
    object({
      id: integer,
      state: text,
      worker_id: text,
      waiting: orNull(object({ reason: text, since: instant, seconds: number })),
      per_second: orNull(perSecond),
      buffered_bytes: integer,
      open_transactions: integer,
      counters: mapOf(number),
    }),
  ),
  topics: listOf(object({ topic: text, ...Object.fromEntries(COUNTS.map((name) => [name, integer])) })),
  tables: listOf(object({ table: text, rows_applied: integer, last_change_at: instant })),
  catching_up: listOf(text),
  verification: listOf(
    object({
      table: text,
      checked_at: orNull(instant),
      equal_at: orNull(instant),
      differing_rows: integer,
      problem: orNull(text),
    }),
  ),
  unavailable: listOf(text),
})

export const iso = (time: number): string => new Date(time).toISOString()
const isoOrNull = (time: number | null): string | null => (time === null ? null : iso(time))
const secondsSince = (time: number): number => Math.max(Date.now() - time, 0) / 1000

function lastTransactionOf(readings: readonly Reading[]): Value {
  const [last] = readings
    .flatMap(({ lastTransaction }) => lastTransaction ?? [])
    .sort((one, other) => (other.committedAt ?? 0) - (one.committedAt ?? 0))
  if (!last) return null
  const { id, committedAt: at } = last
  return { id, committed_at: isoOrNull(at), age_seconds: at === null ? null : secondsSince(at) }
}

function partitionsOf({ survey, readings }: Facts): Value {
  const readers = new Map(readings.flatMap(({ id, partitions }) => partitions.map((one) => [partitionKey(one), id])))
  return (survey?.lags ?? []).map((lag) => ({
    topic: lag.topic,
    partition: lag.partition,
    task: readers.get(partitionKey(lag)) ?? null,
    offset: lag.offset,
    end_offset: lag.endOffset,
    lag_records: lag.records,
    lag_seconds: lag.seconds,
  }))
}

function tasksOf({ status, readings }: Facts): Value {
  return status.tasks.map(({ id, state, workerId }) => {
    const reading = readings.find((candidate) => candidate.id === id)
    const waiting = reading?.waiting
    return {
      id,
      state,
      worker_id: workerId,
      waiting: waiting
        ? { reason: waiting.reason, since: iso(waiting.since), seconds: secondsSince(waiting.since) }
        : null,
      per_second: reading?.perSecond ?? null,
      buffered_bytes: reading?.bufferedBytes ?? 0,
      open_transactions: reading?.openTransactions ?? 0,
      counters: reading?.counters ?? {},
    }
  })
}

/** Brings together what several tasks say of one topic or table, in the order of the names. */
function byName<Item>(items: readonly Item[], nameOf: (item: Item) => string): [name: string, shares: Item[]][] {
  const groups = new Map<string, Item[]>()
  for (const item of items) groups.set(nameOf(item), [...(groups.get(nameOf(item)) ?? []), item])
  return [...groups].sort(([one], [other]) => (one < other ? -1 : 1))
}

function topicsOf({ readings }: Facts): Value {
  const accounts = readings.flatMap(({ topics }) => topics)
  return byName(accounts, ({ topic }) => topic).map(([topic, shares]) => ({
    topic,
    ...Object.fromEntries(COUNTS.map((name) => [name, shares.reduce((sum, share) => sum + share[name], 0)])),
  }))
}

function tablesOf({ readings }: Facts): Value {
  const counts = readings.flatMap(({ tables }) => tables)
  return byName(counts, ({ table }) => table).map(([table, shares]) => ({
    table,
    rows_applied: shares.reduce((sum, { rows }) => sum + rows, 0),
    last_change_at: iso(Math.max(...shares.map(({ lastChangeAt }) => lastChangeAt))),
  }))
}

function verificationOf({ readings }: Facts): Value {
  return readings
    .flatMap(({ verification = [] }) => verification)
    .map(({ table, checkedAt, equalAt, differingRows, problem }) => ({
      table,
      checked_at: isoOrNull(checkedAt),
      equal_at: isoOrNull(equalAt),
      differing_rows: differingRows,
      problem,
    }))
}

export function progressView(name: string, facts: Facts & { readonly health: Health }): Struct {
  const { health, readings, survey, unavailable } = facts
  const rate = (kind: keyof Reading['perSecond']): number => readings.reduce((sum, one) => sum + one.perSecond[kind], 0)
  return {
    name,
    health: { level: health.level, reasons: health.reasons.map((one) => ({ ...one })) },
    lag: survey ? totalLag(survey.lags) : null,
    per_second: { records: rate('records'), transactions: rate('transactions'), bytes: rate('bytes') },
    last_transaction: lastTransactionOf(readings),
    partitions: partitionsOf(facts),
    tasks: tasksOf(facts),
    topics: topicsOf(facts),
    tables: tablesOf(facts),
    catching_up: readings.flatMap(({ catchingUp }) => catchingUp),
    verification: verificationOf(facts),
    unavailable,
  }
}
