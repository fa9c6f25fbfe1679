import type { FastifyReply } from 'fastify'
import type { StoredConnector } from '../../runtime/cluster/config-topic.ts'
import { asConfig, asNewConnector, asPatch, requireSameName } from '../../runtime/worker/documents.ts'
import type { RouteGroup } from '../context.ts'
import { bodyOf, queryValues, type Named } from '../requests.ts'
import * as shape from '../schemas.ts'
import { Views } from '../views.ts'

const listing = shape.described(
  'The names of the connectors, or with `expand` their details by name',
  {
    200: {
      anyOf: [shape.listOf(shape.text), shape.mapOf(shape.object({}, { status: shape.status, info: shape.info }))],
    },
  },
  { query: { expand: shape.listOf(shape.oneOfWords('status', 'info')) } },
)
const creation = shape.described(
  'Create a connector',
  { 201: shape.info },
  {
    body: shape.object(
      { name: shape.text, config: shape.givenConfig },
      { initial_state: shape.oneOfWords('RUNNING', 'PAUSED', 'STOPPED') },
    ),
  },
)
const reading = shape.described('A config', { 200: shape.config }, { query: shape.masking })
const replacement = shape.described(
  'Replace a config, or create the connector',
  { 200: shape.info, 201: shape.info },
  { body: shape.givenConfig, query: shape.masking },
)
const patching = shape.described(
  'Change some keys of a config; null removes one',
  { 200: shape.info },
  { body: shape.mapOf(shape.orNull(shape.givenValue)), query: shape.masking },
)

export const connectorRoutes: RouteGroup = (app, context) => {
  const { cluster, dispatcher, worker } = context
  const views = new Views(context)

  const created = (reply: FastifyReply, stored: StoredConnector): object => {
    reply.code(201).header('location', `${worker.identity.url}/connectors/${encodeURIComponent(stored.name)}`)
    return views.info(stored, reply.request)
  }

  app.get('/connectors', listing, (request, reply) =>
    dispatcher.here(reply, () => {
      const expand = queryValues(request, 'expand')
      const details = (stored: StoredConnector): object => ({
        ...(expand.includes('status') && { status: views.status(stored) }),
        ...(expand.includes('info') && { info: views.info(stored, request) }),
      })
      const all = cluster.configs.all()
      if (expand.length === 0) return all.map(({ name }) => name)
      return Object.fromEntries(all.map((stored) => [stored.name, details(stored)]))
    }),
  )

  app.post('/connectors', creation, (request, reply) => {
    const { name, config, target } = asNewConnector(bodyOf(request))
    return dispatcher.atLeader(reply, async (call) =>
      created(reply, await cluster.leader.create(name, views.unmasked(config, name, request), target, call)),
    )
  })

  app.get<Named>('/connectors/:name', shape.described('A connector', { 200: shape.info }), (request, reply) =>
    dispatcher.here(reply, () => views.info(views.find(request.params.name), request)),
  )

  app.delete<Named>(
    '/connectors/:name',
    shape.described('Delete a connector, but not its offsets', { 204: shape.nothing }),
    (request, reply) =>
      dispatcher.atLeader(reply, async (call) => {
        await cluster.leader.remove(request.params.name, call)
        reply.code(204)
      }),
  )

  app.get<Named>('/connectors/:name/config', reading, (request, reply) =>
    dispatcher.here(reply, () => views.config(views.find(request.params.name).config, request)),
  )

  app.put<Named>('/connectors/:name/config', replacement, (request, reply) => {
    const { name } = request.params
    const config = asConfig(bodyOf(request))
    requireSameName(name, config)
    return dispatcher.atLeader(reply, async (call) => {
      const { stored, isNew } = await cluster.leader.put(name, { ...views.unmasked(config, name, request), name }, call)
      return isNew ? created(reply, stored) : views.info(stored, request)
    })
  })

  app.patch<Named>('/connectors/:name/config', patching, (request, reply) => {
    const { name } = request.params
    const patch = asPatch(bodyOf(request))
    requireSameName(name, patch)
    return dispatcher.atLeader(reply, async (call) =>
      views.info(await cluster.leader.patch(name, () => views.unmasked(patch, name, request), call), request),
    )
  })
}
