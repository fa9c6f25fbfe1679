import { Interruption, Refusal } from '../../runtime/cluster/refusal.ts'
import { taskKey } from '../../runtime/cluster/task-key.ts'
import type { RouteGroup } from '../context.ts'
import type { Named } from '../requests.ts'
import { config, described, listOf, nothing, object, taskId, taskStatus } from '../schemas.ts'
import { stateView, Views } from '../views.ts'

interface Numbered {
  Params: { name: string; task: string }
}

const numberOf = (task: string): number => (/^\d{1,9}$/.test(task) ? Number(task) : NaN)

export const taskRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher } = context
  const views = new Views(context)

  const listing = described('The tasks and their configs', { 200: listOf(object({ id: taskId, config })) })
  app.get<Named>('/connectors/:name/tasks', listing, (request, reply) =>
    dispatcher.here(reply, () => {
      const { name, taskConfigs } = views.find(request.params.name)
      return taskConfigs.map((own, task) => ({ id: { connector: name, task }, config: views.config(own, request) }))
    }),
  )

  const reading = described('The state of a task', { 200: taskStatus })
  app.get<Numbered>('/connectors/:name/tasks/:task/status', reading, ({ params: { name, task } }, reply) =>
    dispatcher.here(reply, () => {
      const status = cluster.board.statusOf(views.find(name)).tasks.find(({ id }) => id === numberOf(task))
      if (status === undefined) throw new Refusal('missing', `No status found for task ${name}-${task}`)
      return { id: status.id, ...stateView(status) }
    }),
  )

  const restarting = described('Restart a task', { 204: nothing })
  app.post<Numbered>('/connectors/:name/tasks/:task/restart', restarting, async ({ params: { name, task } }, reply) => {
    const key = taskKey(name, numberOf(task))
    const requireTask = (): void => {
      const stored = views.find(name)
      const isRun = cluster.board.sinkOf(stored) && numberOf(task) < stored.taskConfigs.length
      if (!isRun) throw new Refusal('missing', `Unknown task: ${name}-${task}`)
    }
    await dispatcher.here(reply, requireTask)
    return dispatcher.at(
      (plan) => {
        requireTask()
        return plan.ownerOf(key)
      },
      reply,
      async () => {
        const slot = cluster.tasks.slots.get(key)
        if (slot === undefined) throw new Interruption('The task has not started yet')
        await slot.restart()
        reply.code(204)
      },
    )
  })
}
