import { subscribedPartitions } from '../../runtime/task/subscribed-partitions.ts'
import { asObject, invalid } from '../../runtime/worker/documents.ts'
import { stringifyJson, type RawConfig } from '../../sdk/index.ts'
import type { RouteGroup } from '../context.ts'
import { bodyOf, type Named } from '../requests.ts'
import { described, integer, listOf, object, text } from '../schemas.ts'
import { Views } from '../views.ts'

const SKIP_KEY = 'transaction.skip'
/** With no zone, the worker's would apply, and nobody could tell. */
const INSTANT = /^(\d{4}-\d\d-\d\d)T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)$/

const idsIn = (list: string): string[] => [...new Set(list.split(',').map((id) => id.trim()))].filter((id) => id !== '')

function readInstant(given: unknown): number {
  const words = typeof given === 'string' ? given.trim().toUpperCase() : ''
  // A shorter number is seconds, or a date such as 20310510. As milliseconds it would rewind to the very start.
  if (/^(0|\d{12,15})$/.test(words)) return Number(words)
  const [, day = ''] = INSTANT.exec(words) ?? []
  // Date.parse rolls the 31st of a short month over into the next.
  if (Date.parse(words) >= 0 && day !== '' && new Date(day).toISOString().startsWith(day)) return Date.parse(words)
  throw invalid(
    '"timestamp" must be milliseconds (not seconds) since the epoch, or a time with its zone, such as 2031-05-10T08:00:00Z',
  )
}

export const repairRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher, inspector, worker } = context
  const views = new Views(context)

  const skipped = object({ skipped: listOf(text) })
  const skipping = described(
    'Skip a source transaction for good',
    { 200: skipped },
    { body: object({ transaction: text }) },
  )
  app.post<Named>('/connectors/:name/skip', skipping, (request, reply) => {
    const { transaction } = asObject(bodyOf(request), 'The body')
    if (typeof transaction !== 'string' || transaction.trim() === '') {
      throw invalid('"transaction" must be the id that the status names, or a record as topic:partition:offset')
    }
    return dispatcher.atLeader(reply, async (call) => {
      const withSkip = (old: RawConfig): RawConfig => ({
        [SKIP_KEY]: idsIn(`${old[SKIP_KEY] ?? ''},${transaction}`).join(),
      })
      const { name, config } = await cluster.leader.patch(request.params.name, withSkip, call)
      worker.logging.logger('penstock.api').warn({ connector: name, transaction }, 'An operator has asked for a skip')
      return { skipped: idsIn(config[SKIP_KEY] ?? '') }
    })
  })

  const moved = object({ offsets: listOf(object({ topic: text, partition: integer, offset: integer })) })
  const time = object({ timestamp: { anyOf: [integer, { ...text, format: 'date-time' }] } })
  const rewinding = described('Move a stopped connector to a point in time', { 200: moved }, { body: time })
  app.post<Named>('/connectors/:name/rewind', rewinding, (request, reply) => {
    const at = readInstant(asObject(bodyOf(request), 'The body').timestamp)
    return dispatcher.atLeader(reply, async (call) => {
      const { connector, client } = await inspector.view(views.find(request.params.name))
      const partitions = await subscribedPartitions(client, connector, call.signal)
      const offsets = await client.listOffsets(
        partitions,
        { at, isolation: connector.consumer['isolation.level'] },
        call.signal,
      )
      await cluster.leader.moveOffsets(request.params.name, offsets, call)
      reply.type('application/json')
      return stringifyJson({ offsets: offsets.map(({ topic, partition, offset }) => ({ topic, partition, offset })) })
    })
  })
}
