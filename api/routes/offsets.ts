import { checkTopicName } from '../../runtime/config/common-keys.ts'
import type { PartitionOffset } from '../../runtime/task/contract.ts'
import { asObject, asWholeNumber, invalid } from '../../runtime/worker/documents.ts'
import { stringifyJson } from '../../sdk/index.ts'
import type { RouteGroup } from '../context.ts'
import { bodyOf, type Named } from '../requests.ts'
import { described, integer, listOf, object, orNull, text } from '../schemas.ts'
import { Views } from '../views.ts'

const offsets = object({
  offsets: listOf(
    object({
      partition: object({ kafka_topic: text, kafka_partition: integer }),
      offset: orNull(object({ kafka_offset: { ...integer, format: 'int64' } })),
    }),
  ),
})
const done = object({ message: text })

function readOffsets(body: unknown): PartitionOffset[] {
  const list = asObject(body, 'The body').offsets
  if (!Array.isArray(list) || list.length === 0) {
    throw invalid('Partitions / offsets need to be provided for an alter offsets request')
  }
  return list.map((item) => {
    const { partition, offset = null } = asObject(item, 'Each entry of "offsets"')
    const { kafka_topic: topic, kafka_partition: number } = asObject(partition, '"partition"')
    if (typeof topic !== 'string' || checkTopicName(topic) !== undefined) throw invalid('kafka_topic must name a topic')
    return {
      topic,
      partition: Number(asWholeNumber(number, 'kafka_partition', 0, 2 ** 31 - 1)),
      offset:
        offset === null
          ? null
          : asWholeNumber(asObject(offset, '"offset"').kafka_offset, 'kafka_offset', 0, 2n ** 63n - 1n),
    }
  })
}

export const offsetRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher, worker } = context
  const views = new Views(context)
  const path = '/connectors/:name/offsets'

  app.get<Named>(path, described('Where a connector will go on reading', { 200: offsets }), (request, reply) =>
    dispatcher.here(reply, async () => {
      const { name, config } = views.find(request.params.name)
      const found = await worker.host.readOffsets(name, await worker.providers.resolve(config))
      const entries = found.map(({ topic, partition, offset }) => ({
        partition: { kafka_partition: partition, kafka_topic: topic },
        offset: { kafka_offset: offset },
      }))
      reply.type('application/json')
      return stringifyJson({ offsets: entries })
    }),
  )

  const altering = described('Change offsets of a stopped connector', { 200: done }, { body: offsets })
  app.patch<Named>(path, altering, (request, reply) => {
    const wanted = readOffsets(bodyOf(request))
    return dispatcher.atLeader(reply, async (call) => {
      await cluster.leader.moveOffsets(request.params.name, wanted, call)
      return { message: 'The offsets for this connector have been altered successfully' }
    })
  })

  app.delete<Named>(path, described('Reset the offsets of a stopped connector', { 200: done }), (request, reply) =>
    dispatcher.atLeader(reply, async (call) => {
      await cluster.leader.moveOffsets(request.params.name, null, call)
      return { message: 'The offsets for this connector have been reset successfully' }
    }),
  )
}
