import { Refusal } from '../../runtime/cluster/refusal.ts'
import type { RouteGroup } from '../context.ts'
import type { Named } from '../requests.ts'
import { described, integer, listOf, mapOf, nothing, object, text } from '../schemas.ts'
import { Views } from '../views.ts'

/** Those that decide whether Kafka keeps every record until it is read. */
const SHOWN_SETTINGS = ['cleanup.policy', 'retention.ms', 'retention.bytes', 'message.timestamp.type']

export const topicRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher, inspector, worker } = context
  const { settings } = worker
  const views = new Views(context)
  const requireTracking = (): void => {
    if (!settings['topic.tracking.enable']) throw new Refusal('forbidden', 'Topic tracking is disabled.')
  }

  const listing = described('The topics that records have come from', { 200: mapOf(object({ topics: listOf(text) })) })
  app.get<Named>('/connectors/:name/topics', listing, ({ params: { name } }, reply) => {
    requireTracking()
    return dispatcher.here(reply, () => ({ [name]: { topics: cluster.board.topicsOf(name) } }))
  })

  const topic = object({ name: text, partitions: integer, settings: mapOf(text) })
  const showing = described('The topics that it subscribes to, with their compaction and retention', {
    200: listOf(topic),
  })
  app.get<Named>('/connectors/:name/topics/settings', showing, ({ params: { name } }, reply) =>
    dispatcher.here(reply, async (signal) => {
      const { connector, client } = await inspector.view(views.find(name))
      const { subscription } = connector
      const isRead = typeof subscription === 'function' ? subscription : (topic: string) => subscription.includes(topic)
      const topics = (await client.topics('all', signal)).filter((one) => !one.internal && isRead(one.name))
      const shown = []
      for (const { name: topic, partitionCount: partitions } of topics) {
        const all = [...(await client.topicConfig(topic, signal))]
        shown.push({
          name: topic,
          partitions,
          settings: Object.fromEntries(all.filter(([key]) => SHOWN_SETTINGS.includes(key))),
        })
      }
      return shown
    }),
  )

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
