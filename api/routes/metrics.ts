import { parseTaskKey } from '../../runtime/cluster/task-key.ts'
import { connectSeries } from '../../runtime/metrics/connect-series.ts'
import type { ConnectorReadings } from '../../runtime/metrics/worker-metrics.ts'
import { totalLag } from '../../runtime/operations/lag.ts'
import type { RouteGroup } from '../context.ts'
import { described, text } from '../schemas.ts'

/** A scrape must answer while Kafka is away. It then has no lag. */
const LAG_PATIENCE_MS = 3000

export const metricRoutes: RouteGroup = (app, { cluster, health, inspector, worker }) => {
  app.get('/metrics', described("This worker's metrics, for Prometheus", { 200: text }), async (_request, reply) => {
    const connectors = new Map<string, ConnectorReadings>()
    const lagLookups: Promise<void>[] = []
    for (const [key, slot] of cluster.tasks.slots) {
      const { connector, task } = parseTaskKey(key)
      const readings = connectors.get(connector) ?? {}
      connectors.set(connector, readings)
      const add = (name: keyof ConnectorReadings, value: number): void =>
        void (readings[name] = (readings[name] ?? 0) + value)
      const { bufferedBytes = 0, openTransactions = 0, waiting } = slot.task?.progress() ?? {}
      add('tasks', 1)
      add('failed_tasks', slot.status?.state === 'FAILED' ? 1 : 0)
      add('buffered_bytes', bufferedBytes)
      add('open_transactions', openTransactions)
      readings.waiting_seconds = Math.max(
        readings.waiting_seconds ?? 0,
        waiting ? (Date.now() - waiting.since) / 1000 : 0,
      )

      const stored = task === 0 ? cluster.configs.get(connector) : undefined
      if (!stored) continue
      const lookup = inspector.lag(stored, AbortSignal.timeout(LAG_PATIENCE_MS)).then((lags) => {
        const { records, seconds } = totalLag(lags)
        Object.assign(readings, { lag_records: records, lag_seconds: seconds })
      })
      lagLookups.push(lookup)
    }
    const [verdicts] = await Promise.all([health.metrics(), Promise.allSettled(lagLookups)])
    reply.type('text/plain; version=0.0.4; charset=utf-8')
    return `${await worker.host.metrics(connectors)}\n${verdicts}\n${await connectSeries(cluster)}`
  })
}
