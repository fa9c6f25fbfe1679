import { Refusal } from '../../runtime/cluster/refusal.ts'
import type { RouteGroup } from '../context.ts'
import type { Named } from '../requests.ts'
import { described, listOf, mapOf, nothing, object, text } from '../schemas.ts'

export const topicRoutes: RouteGroup = (app, { cluster, dispatcher, worker: { settings } }) => {
  const requireTracking = (): void => {
    if (!settings['topic.tracking.enable']) throw new Refusal('forbidden', 'Topic tracking is disabled.')
  }

  const listing = described('The topics that records have come from', { 200: mapOf(object({ topics: listOf(text) })) })
  app.get<Named>('/connectors/:name/topics', listing, ({ params: { name } }, reply) => {
    requireTracking()
    return dispatcher.here(reply, () => ({ [name]: { topics: cluster.board.topicsOf(name) } }))
  })

  const resetting = described('Forget those topics', { 202: nothing })
  app.put<Named>('/connectors/:name/topics/reset', resetting, ({ params: { name } }, reply) => {
    requireTracking()
    if (!settings['topic.tracking.allow.reset']) throw new Refusal('forbidden', 'Topic tracking reset is disabled.')
    return dispatcher.here(reply, () => {
      cluster.board.resetTopics(name)
      reply.code(202)
    })
  })
}
