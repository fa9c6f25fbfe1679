import { underSignals } from '../../runtime/cluster/waiting.ts'
import { totalLag } from '../../runtime/operations/lag.ts'
import type { TaskProgress } from '../../runtime/task/contract.ts'
import { messageOf, stringifyJson, type Value } from '../../sdk/index.ts'
import type { RouteGroup } from '../context.ts'
import { ownersOf } from '../owners.ts'
import type { Named } from '../requests.ts'
import { described, integer, listOf, mapOf, object, orNull, text } from '../schemas.ts'
import { Views } from '../views.ts'

/** Progress is asked for when things are wrong, so it answers with what it can get in this time. */
const PATIENCE_MS = 3000

const number = { type: 'number' }
const instant = { ...text, format: 'date-time' }
const perSecond = object({ records: number, transactions: number, bytes: number })
const place = { topic: text, partition: integer }
const progress = object({
  name: text,
  lag: orNull(object({ records: integer, seconds: number })),
  per_second: perSecond,
  last_transaction: orNull(object({ id: text, committed_at: orNull(instant), age_seconds: orNull(number) })),
  partitions: listOf(
    object({
      ...place,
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
  unavailable: listOf(text),
})

type Reading = TaskProgress & { readonly id: number }

const iso = (time: number): string => new Date(time).toISOString()
const secondsSince = (time: number): number => Math.max(Date.now() - time, 0) / 1000

function lastTransactionOf(readings: readonly Reading[]): Value {
  const [last] = readings
    .flatMap(({ lastTransaction }) => lastTransaction ?? [])
    .sort((one, other) => (other.committedAt ?? 0) - (one.committedAt ?? 0))
  if (!last) return null
  const { id, committedAt: at } = last
  return { id, committed_at: at === null ? null : iso(at), age_seconds: at === null ? null : secondsSince(at) }
}

export const progressRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher, inspector, worker } = context
  const views = new Views(context)
  const hide = (words: string): string => worker.secrets.hide(words)

  const localReadings = (name: string): Reading[] =>
    cluster.tasks
      .running()
      .filter(({ connector }) => connector === name)
      .map(({ task, handle }) => {
        const { waiting, ...rest } = handle.progress()
        return { ...rest, id: task, waiting: waiting && { ...waiting, reason: hide(waiting.reason) } }
      })

  async function combine(name: string, parts: (Reading[] | Error)[], signal: AbortSignal): Promise<Value> {
    const stored = views.find(name)
    const unavailable = parts.filter((part) => part instanceof Error).map(({ message }) => message)
    const readings = parts.flatMap((part) => (part instanceof Error ? [] : part))
    const lags = await underSignals([signal, AbortSignal.timeout(PATIENCE_MS)], (soon) =>
      inspector.lag(stored, soon),
    ).catch((error: unknown) => void unavailable.push(hide(`The lag cannot be read from Kafka: ${messageOf(error)}`)))
    const readers = new Map(
      readings.flatMap(({ id, partitions }) => partitions.map((one) => [`${one.topic}:${one.partition}`, id])),
    )
    const rate = (kind: keyof Reading['perSecond']): number =>
      readings.reduce((sum, one) => sum + one.perSecond[kind], 0)
    return {
      name,
      lag: lags ? totalLag(lags) : null,
      per_second: { records: rate('records'), transactions: rate('transactions'), bytes: rate('bytes') },
      last_transaction: lastTransactionOf(readings),
      partitions: (lags ?? []).map(({ topic, partition, offset, endOffset, records, seconds }) => ({
        topic,
        partition,
        task: readers.get(`${topic}:${partition}`) ?? null,
        offset,
        end_offset: endOffset,
        lag_records: records,
        lag_seconds: seconds,
      })),
      tasks: cluster.board.statusOf(stored).tasks.map(({ id, state, workerId }) => {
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
      }),
      unavailable,
    }
  }

  const reading = described('How far behind a connector is, how fast it goes, and what it waits for', { 200: progress })
  app.get<Named>('/connectors/:name/progress', reading, ({ params: { name } }, reply) =>
    dispatcher.everywhere(
      (plan) => ownersOf(plan, views.find(name)),
      reply,
      () => localReadings(name),
      async (parts, signal) => {
        const answer = await combine(name, parts, signal)
        reply.type('application/json')
        return stringifyJson(answer)
      },
      PATIENCE_MS,
    ),
  )
}
