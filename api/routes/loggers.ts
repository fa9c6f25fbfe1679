import { Refusal } from '../../runtime/cluster/refusal.ts'
import { asObject, invalid } from '../../runtime/worker/documents.ts'
import { LEVELS, parseLevel, ROOT_LOGGER, type LoggerLevel } from '../../runtime/worker/logging.ts'
import type { RouteGroup } from '../context.ts'
import { bodyOf, queryValues } from '../requests.ts'
import { described, integer, listOf, mapOf, nothing, object, oneOfWords, orNull, text } from '../schemas.ts'

interface OfLogger {
  Params: { logger: string }
}

const entry = object({ level: oneOfWords(...LEVELS), last_modified: orNull(integer) })
const setting = described(
  'Set the level of a logger and of those under it, until the worker stops',
  { 200: listOf(text), 204: nothing },
  { body: object({ level: oneOfWords(...LEVELS) }), query: { scope: oneOfWords('worker', 'cluster') } },
)

const view = ({ level, lastModified }: LoggerLevel): object => ({ level, last_modified: lastModified })
const nameOf = (logger: string): string => (logger.toLowerCase() === ROOT_LOGGER ? ROOT_LOGGER : logger)

export const loggerRoutes: RouteGroup = (app, { cluster, dispatcher, worker: { logging } }) => {
  app.get('/admin/loggers', described('The loggers and their levels', { 200: mapOf(entry) }), () =>
    Object.fromEntries([...logging.levels()].map(([name, level]) => [name, view(level)])),
  )

  app.get<OfLogger>('/admin/loggers/:logger', described('The level of a logger', { 200: entry }), ({ params }) => {
    const level = logging.levels().get(nameOf(params.logger))
    if (level === undefined) throw new Refusal('missing', `Logger ${params.logger} not found.`)
    return view(level)
  })

  app.put<OfLogger>('/admin/loggers/:logger', setting, (request, reply) => {
    const name = nameOf(request.params.logger)
    const given = asObject(bodyOf(request), 'The body').level
    if (typeof given !== 'string') throw invalid("Desired 'level' parameter was not specified in request.")
    const level = parseLevel(given)
    if (level === undefined) throw new Refusal('missing', `invalid log level '${given}'.`)
    if (queryValues(request, 'scope')[0]?.toLowerCase() !== 'cluster') return logging.setLevel(name, level)
    return dispatcher.here(reply, async (signal) => {
      await cluster.broadcastLevel(name, level, signal)
      reply.code(204)
    })
  })
}
