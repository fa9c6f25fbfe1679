import Fastify, { type FastifyInstance, type FastifyReply, type HTTPMethods } from 'fastify'
import { VERSION } from '../runtime/version.ts'
import { decodeUtf8 } from '../runtime/worker/text-file.ts'
import { messageOf, toFault } from '../sdk/index.ts'
import { controlAccess } from './access.ts'
import type { ApiContext } from './context.ts'
import { HttpError, statusOf } from './errors.ts'
import { routeGroups } from './routes/index.ts'

const MAX_BODY_BYTES = 1024 * 1024
/** Node refuses a longer request line before the router sees it. */
const MAX_NAME_LENGTH = 16 * 1024
const METHODS: readonly HTTPMethods[] = ['GET', 'POST', 'PUT', 'PATCH', 'DELETE']

/** Routes read their own input, in Connect's words, and compiling their schemas would slow every start. */
const schemaController = {
  compilersFactory: {
    buildValidator: () => () => () => true,
    buildSerializer: () => () => JSON.stringify,
  },
} as unknown as NonNullable<Fastify.FastifyServerOptions['schemaController']>

/** Made on an instance of its own, so that the generator is loaded only if somebody asks. */
async function describeApi(context: ApiContext): Promise<object> {
  const app = Fastify({ schemaController })
  await app.register((await import('@fastify/swagger')).default, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'Penstock', version: VERSION },
      components: {
        securitySchemes: { basic: { type: 'http', scheme: 'basic' }, bearer: { type: 'http', scheme: 'bearer' } },
      },
      security: [{}, { basic: [] }, { bearer: [] }],
    },
  })
  for (const addRoutes of routeGroups) addRoutes(app, context)
  await app.ready()
  return app.swagger()
}

function acceptOnlyJson(app: FastifyInstance): void {
  app.removeAllContentTypeParsers()
  app.addContentTypeParser<Buffer>('application/json', { parseAs: 'buffer' }, (_request, bytes, done) => {
    const text = decodeUtf8(bytes)
    done(text === undefined ? new HttpError(400, 'The body is not UTF-8 text.') : null, text)
  })
  // Clients send a content type with no body, too.
  app.addContentTypeParser<Buffer>('*', { parseAs: 'buffer' }, (request, bytes, done) => {
    done(bytes.length === 0 || request.is404 ? null : new HttpError(415, 'The Content-Type must be application/json.'))
  })
}

/**
 * The REST API, with no server of its own: listeners hand their requests to `app.routing`.
 *
 * @param serves Whether the listener on a port serves the `/admin` routes, or the others.
 */
export async function createApp(
  context: ApiContext,
  serves: (port: number | undefined, isAdmin: boolean) => boolean,
): Promise<FastifyInstance> {
  const { secrets, logging } = context.worker
  const log = logging.logger('penstock.api')
  const sendError = (error: unknown, reply: FastifyReply): void => {
    const code = statusOf(error)
    const fault = toFault(error)
    const hint = code === 500 && fault.kind === 'fatal' && fault.hint !== undefined ? ` ${fault.hint}` : ''
    const { method, routeOptions } = reply.request
    if (code === 500) log.error({ method, route: routeOptions.url, trace: fault.trace }, 'A request has failed')
    const message = code === 413 ? 'The body is larger than 1 MB.' : secrets.hide(messageOf(error) + hint)
    // Closing while the caller still sends would reset the connection, and it might never read this answer.
    if (code === 413) reply.removeHeader('connection')
    void reply
      .code(code)
      .type('application/json')
      .send(JSON.stringify({ error_code: code, message }))
  }

  const app = Fastify({
    bodyLimit: MAX_BODY_BYTES,
    routerOptions: { ignoreTrailingSlash: true, ignoreDuplicateSlashes: true, maxParamLength: MAX_NAME_LENGTH },
    frameworkErrors: (error, _request, reply) => sendError(error, reply),
    schemaController,
  })
  const notFound = (): HttpError => new HttpError(404, 'HTTP 404 Not Found')
  app.setErrorHandler((error, _request, reply) => sendError(error, reply))
  app.setNotFoundHandler(({ url }, reply) => {
    const allowed = METHODS.filter((method) => (app.findRoute({ method, url }) as object | null) !== null)
    if (allowed.length === 0) throw notFound()
    reply.header('allow', allowed.join(', '))
    throw new HttpError(405, 'HTTP 405 Method Not Allowed')
  })
  acceptOnlyJson(app)
  controlAccess(app, context.worker)
  app.addHook('onRequest', ({ socket, routeOptions }, _reply, done) => {
    done(serves(socket.localPort, routeOptions.url?.startsWith('/admin/') ?? false) ? undefined : notFound())
  })

  for (const addRoutes of routeGroups) addRoutes(app, context)
  let description: Promise<object> | undefined
  app.get('/openapi.json', () => (description ??= describeApi(context)))
  await app.ready()
  return app
}
