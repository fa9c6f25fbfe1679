import type { Status } from '../../runtime/cluster/status-store.ts'
import type { RouteGroup } from '../context.ts'
import { queryFlag, type Named } from '../requests.ts'
import { described, flag, nothing, status } from '../schemas.ts'
import { Views } from '../views.ts'

const TRANSITIONS = [
  { path: 'pause', target: 'PAUSED', code: 202, summary: 'Pause the tasks, which keep their partitions' },
  { path: 'resume', target: 'STARTED', code: 202, summary: 'Run a paused or stopped connector again' },
  { path: 'stop', target: 'STOPPED', code: 204, summary: 'End the tasks, and keep the config' },
] as const

const restarting = described(
  'Restart a connector, and with `includeTasks` its tasks',
  { 202: status, 204: nothing },
  { query: { includeTasks: flag, onlyFailed: flag } },
)

export const lifecycleRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher } = context
  const views = new Views(context)

  app.get<Named>('/connectors/:name/status', described('The state of a connector', { 200: status }), (request, reply) =>
    dispatcher.here(reply, () => views.status(views.find(request.params.name))),
  )

  for (const { path, target, code, summary } of TRANSITIONS) {
    app.put<Named>(`/connectors/:name/${path}`, described(summary, { [code]: nothing }), (request, reply) =>
      dispatcher.atLeader(reply, async (call) => {
        await cluster.leader.setTarget(request.params.name, target, call)
        reply.code(code)
      }),
    )
  }

  app.post<Named>('/connectors/:name/restart', restarting, (request, reply) =>
    dispatcher.atLeader(reply, async (call) => {
      const { name } = request.params
      const scope = { includeTasks: queryFlag(request, 'includeTasks'), onlyFailed: queryFlag(request, 'onlyFailed') }
      const { connector, tasks } = await cluster.leader.restart(name, scope, call)
      reply.code(scope.includeTasks || scope.onlyFailed ? 202 : 204)
      if (reply.statusCode === 204) return undefined
      const marked = <Target extends Status>(target: Target): Target =>
        scope.onlyFailed && target.state !== 'FAILED' ? target : { ...target, state: 'RESTARTING' }
      const after = { connector: marked(connector), tasks: scope.includeTasks ? tasks.map(marked) : tasks }
      return views.status(views.find(name), after)
    }),
  )
}
