import { VERSION } from '../../runtime/version.ts'
import type { RouteGroup } from '../context.ts'
import { described, object, oneOfWords, text } from '../schemas.ts'

/** Clients read the first two numbers to learn which routes there are. */
const CONNECT_VERSION = '4.3.0'
/** A probe that comes just after the port opens waits this long for the worker to join. */
const STARTUP_WAIT_MS = 2000

const STATUS_CODES = { healthy: 200, starting: 503, unhealthy: 500 }

export const rootRoutes: RouteGroup = (app, { cluster, dispatcher, kafkaClusterId }) => {
  const about = object({ version: text, commit: text, kafka_cluster_id: text })
  app.get('/', described('The version, and the Kafka cluster', { 200: about }), async (_request, reply) => ({
    version: `${CONNECT_VERSION}-penstock-${VERSION}`,
    commit: `penstock-${VERSION}`,
    kafka_cluster_id: await dispatcher.bounded(reply, kafkaClusterId),
  }))

  const health = object({ status: oneOfWords(...Object.keys(STATUS_CODES)), message: text })
  const route = described('Whether the worker is in its group', { 200: health, 500: health, 503: health })
  app.get('/health', { ...route, config: { isPublic: true } }, async (request, reply) => {
    await cluster.started(AbortSignal.timeout(STARTUP_WAIT_MS)).catch(() => undefined)
    const { status, message } = cluster.health()
    reply.code(STATUS_CODES[status])
    return { status, message: request.role === null ? `Worker is ${status}.` : message }
  })
}
