import type { Reading } from '../../runtime/health/facts.ts'
import { PATIENCE_MS } from '../../runtime/health/watch.ts'
import { stringifyJson, type Struct, type Value } from '../../sdk/index.ts'
import type { RouteGroup } from '../context.ts'
import { SilentWorker } from '../dispatcher.ts'
import { ownersOf } from '../owners.ts'
import { iso, progressSchema, progressView } from '../progress.ts'
import type { Named } from '../requests.ts'
import { described, flag, instant, listOf, object, oneOfWords, orNull, status, text } from '../schemas.ts'
import { Views } from '../views.ts'

const overview = object({
  role: oneOfWords('admin', 'readonly'),
  kafka_trouble: orNull(text),
  workers: listOf(object({ worker_id: text, leader: flag, silent: flag, lost_at: orNull(instant) })),
  connectors: listOf(object({ name: text, sink: text, keeps_dead_letters: flag, status, progress: progressSchema })),
})

/** One worker's readings, by connector. */
type Share = [connector: string, readings: Reading[]][]

export const progressRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher, health } = context
  const views = new Views(context)

  const reading = described("A connector's health, its lag and speed, and what it waits for", { 200: progressSchema })
  app.get<Named>('/connectors/:name/progress', reading, ({ params: { name } }, reply) =>
    dispatcher.everywhere(
      (plan) => ownersOf(plan, views.find(name)),
      reply,
      () => health.readings(name),
      async (parts) => {
        const answer = progressView(name, await health.examine(views.find(name), parts))
        reply.type('application/json')
        return stringifyJson(answer)
      },
      PATIENCE_MS,
    ),
  )

  function connectorsFrom(shares: readonly (Share | SilentWorker)[]): Promise<Value[]> {
    const { plan } = cluster.group
    const byWorker = shares.map((share) => (share instanceof SilentWorker ? share : new Map(share)))
    const connectors = cluster.configs.all().map(async (stored) => {
      const { name, config } = stored
      const owners = plan ? ownersOf(plan, stored).map(({ id }) => id) : []
      const parts = byWorker
        .filter((share) => !(share instanceof SilentWorker) || owners.includes(share.workerId))
        .map((share) => (share instanceof SilentWorker ? share : (share.get(name) ?? [])))
      const facts = await health.examine(stored, parts)
      return {
        name,
        sink: config['connector.class']?.trim() ?? '',
        keeps_dead_letters: Boolean(config['errors.deadletterqueue.topic.name']?.trim()),
        status: views.status(stored, facts.status) as Struct,
        progress: progressView(name, facts),
      }
    })
    return Promise.all(connectors)
  }

  function workersFrom(shares: readonly (Share | SilentWorker)[]): Value {
    const { roster } = health
    const silent = shares.flatMap((share) => (share instanceof SilentWorker ? share.workerId : []))
    const leader = cluster.group.plan?.leader.id
    return [
      ...roster
        .lost(Date.now())
        .map(({ id, at }) => ({ worker_id: id, leader: false, silent: true, lost_at: iso(at) })),
      ...roster.present.map((id) => ({
        worker_id: id,
        leader: id === leader,
        silent: silent.includes(id),
        lost_at: null,
      })),
    ]
  }

  app.get(
    '/overview',
    described('Every worker, and every connector with its progress', { 200: overview }),
    (request, reply) => {
      const answer = (workers: Value, connectors: Value): string => {
        reply.type('application/json')
        return stringifyJson({ role: request.role, kafka_trouble: health.kafkaTrouble(), workers, connectors })
      }
      // Other routes wait until the worker has joined its group. This one says why it has not.
      if (cluster.health().status === 'starting' && !dispatcher.isForwarded(request)) return answer([], [])
      return dispatcher.everywhere(
        (plan) => plan.workers,
        reply,
        (): Share => cluster.configs.all().map(({ name }) => [name, health.readings(name)]),
        async (shares) => answer(workersFrom(shares), await connectorsFrom(shares)),
        PATIENCE_MS,
      )
    },
  )
}
