import type { FastifyInstance } from 'fastify'
import type { Cluster } from '../runtime/cluster/cluster.ts'
import type { WorkerContext } from '../runtime/cluster/context.ts'
import type { HealthWatch } from '../runtime/health/watch.ts'
import type { Inspector } from '../runtime/operations/inspector.ts'
import type { Previewer } from '../runtime/preview/previewer.ts'
import type { Dispatcher } from './dispatcher.ts'

/** What routes work with. */
export interface ApiContext {
  readonly worker: WorkerContext
  readonly cluster: Cluster
  readonly dispatcher: Dispatcher
  readonly inspector: Inspector
  readonly health: HealthWatch
  readonly previewer: Previewer
  readonly kafkaClusterId: (signal: AbortSignal) => Promise<string>
}

/**
 * Adds some routes. Access control, the body limit and the shape of errors cover them all. `request.body` is the JSON
 * text, unparsed, since routes differ in how they must read numbers. A route's schema only describes it.
 */
export type RouteGroup = (app: FastifyInstance, context: ApiContext) => void
