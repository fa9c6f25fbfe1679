import { createHash, timingSafeEqual } from 'node:crypto'
import { isIP } from 'node:net'
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import type { WorkerContext } from '../runtime/cluster/context.ts'
import type { Credential, Role } from '../runtime/worker/credentials.ts'
import { HttpError } from './errors.ts'

declare module 'fastify' {
  interface FastifyRequest {
    /** `null` only on a public route, for a caller with no valid credentials. */
    role: Role | null
  }
  interface FastifyContextConfig {
    /** Answers without credentials. */
    isPublic?: boolean
  }
}

const READING_METHODS = ['GET', 'HEAD', 'OPTIONS']

const digest = (text: string): Buffer => createHash('sha256').update(text).digest()

/** Compares in constant time, and with every credential, so that timing tells a caller nothing. */
function authenticator(credentials: readonly Credential[]): (authorization: string | undefined) => Role | null {
  if (credentials.length === 0) return () => 'admin'
  const known = credentials.map(({ role, scheme, proof }) => ({ role, hash: digest(`${scheme} ${proof}`) }))
  return (authorization = '') => {
    const [, givenScheme = '', value = ''] = /^(\w+) +(.*)$/.exec(authorization) ?? []
    const scheme = givenScheme.toLowerCase()
    const hash = digest(`${scheme} ${scheme === 'basic' ? Buffer.from(value, 'base64').toString() : value}`)
    const roles = known.filter((credential) => timingSafeEqual(credential.hash, hash)).map(({ role }) => role)
    return roles.includes('readonly') ? 'readonly' : (roles[0] ?? null)
  }
}

/**
 * Whether a page is one that this worker served. Anybody can point a DNS name of their own at the worker, so where no
 * password stands in the way, only names that are known to be the worker's count.
 */
function isOwnPage(origin: string, request: FastifyRequest, { credentials, identity }: WorkerContext): boolean {
  if (!URL.canParse(origin)) return false
  const { host, hostname } = new URL(origin)
  if (host !== request.headers.host?.toLowerCase()) return false
  const isAddress = isIP(hostname.replace(/^\[|\]$/g, '')) !== 0
  return credentials.length > 0 || isAddress || ['localhost', new URL(identity.url).hostname].includes(hostname)
}

/** Lets the listed origins in, as CORS asks, and keeps every other page from changing anything. */
function checkOrigin(request: FastifyRequest, reply: FastifyReply, worker: WorkerContext): void {
  const { origin } = request.headers
  const { 'access.control.allow.origin': origins, 'access.control.allow.methods': listed } = worker.settings
  const methods = listed.map((method) => method.toUpperCase())
  const isListed = origin !== undefined && (origins.includes('*') || origins.includes(origin))
  if (isListed) {
    reply.headers({
      'access-control-allow-origin': origins.includes('*') ? '*' : origin,
      'access-control-allow-methods': methods.join(','),
      'access-control-allow-headers': 'Accept,Authorization,Content-Type',
      vary: 'Origin',
    })
  }
  if (READING_METHODS.includes(request.method) || (isListed && methods.includes(request.method))) return
  const site = request.headers['sec-fetch-site']
  if (origin === undefined ? site !== 'cross-site' && site !== 'same-site' : isOwnPage(origin, request, worker)) return
  const hint = 'access.control.allow.origin and access.control.allow.methods can allow it.'
  throw new HttpError(403, `A web page on another origin may not change anything. ${hint}`)
}

/** Guards every route, present and future, before its body is read. */
export function controlAccess(app: FastifyInstance, worker: WorkerContext): void {
  const roleOf = authenticator(worker.credentials)
  const hasUsers = worker.credentials.some(({ scheme }) => scheme === 'basic')
  app.decorateRequest('role', null)
  app.addHook('onRequest', async (request, reply) => {
    checkOrigin(request, reply, worker)
    // A browser sends no credentials with the question that it asks before a cross-origin call.
    if (request.method === 'OPTIONS') return reply.code(204).send()
    request.role = roleOf(request.headers.authorization)
    if (request.role === null && request.routeOptions.config.isPublic !== true) {
      reply.header('www-authenticate', `${hasUsers ? 'Basic' : 'Bearer'} realm="Penstock"`)
      throw new HttpError(401, 'The credentials are missing or wrong.')
    }
    if (request.role === 'readonly' && !READING_METHODS.includes(request.method)) {
      throw new HttpError(403, 'These credentials may only read.')
    }
    return undefined
  })
}
