import { once } from 'node:events'
import { type IncomingMessage, request as httpRequest } from 'node:http'
import { request as httpsRequest } from 'node:https'
import { FatalError, messageOf, RetriableError } from '../../../sdk/index.ts'
import { readTlsOptions } from '../../../sdk/tls/index.ts'
import type { Authenticator } from './index.ts'
import { customMechanism, presentToken } from './mechanisms.ts'
import { makeAssertion, readJwt } from './oauth-assertion.ts'
import type { Grant, OAuthLogin } from './oauth-login.ts'

const TIMEOUT_MS = 8000
const MAX_REPLY_BYTES = 1024 * 1024
/** The share of a token's life for which new connections use it. */
const REUSE = 0.8
const HINT = 'Check sasl.oauthbearer.token.endpoint.url, the scope, and the client id and secret or the assertion.'

export function oauthAuthenticator(login: OAuthLogin): Authenticator {
  const extensions = Object.entries(login.options)
    .filter(([name]) => name.startsWith('extension_'))
    .map(([name, value]) => `${name.slice('extension_'.length)}=${value}`)
  let kept: { token: string; until: number } | undefined
  return (signal) =>
    customMechanism('OAUTHBEARER', async (say) => {
      const current = kept && Date.now() < kept.until ? kept : await requestToken(login, signal)
      await presentToken(say, current.token, extensions)
      kept = current
    })
}

async function requestToken(login: OAuthLogin, signal: AbortSignal): Promise<{ token: string; until: number }> {
  const { grant } = login
  if (grant.is === 'token-file') return { token: await readJwt(grant.file), until: 0 }
  const askedAt = Date.now()
  // The rest of the URL may hold a secret.
  const endpoint = `The token endpoint ${login.endpoint.origin}${login.endpoint.pathname}`
  const { status, body } = await post(login, await requestFor(grant), endpoint, signal)
  if (status >= 500 || status === 408 || status === 429) throw new RetriableError(`${endpoint} answered ${status}`)
  const { access_token: token, expires_in: seconds, error } = fieldsOf(body)
  if (status === 200 && typeof token === 'string' && token !== '') {
    return { token, until: askedAt + (Number(seconds) || 0) * 1000 * REUSE }
  }
  const code = typeof error === 'string' && /^[a-z_]{1,40}$/.test(error) ? ` (${error})` : ''
  throw new FatalError(`${endpoint} answered ${status}${code}, with no access token`, { hint: HINT })
}

interface TokenRequest {
  readonly fields: Readonly<Record<string, string>>
  readonly authorization?: string
}

async function requestFor(grant: Exclude<Grant, { is: 'token-file' }>): Promise<TokenRequest> {
  if (grant.is === 'client-secret') {
    const encode = grant.isEncoded ? encodeURIComponent : String
    const basic = Buffer.from(`${encode(grant.clientId)}:${encode(grant.clientSecret)}`).toString('base64')
    return { fields: { grant_type: 'client_credentials' }, authorization: `Basic ${basic}` }
  }
  const assertion = await makeAssertion(grant.assertion)
  if (grant.is === 'jwt-bearer')
    return { fields: { grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion } }
  const fields = {
    grant_type: 'client_credentials',
    client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
    client_assertion: assertion,
    ...(grant.clientId && { client_id: grant.clientId }),
  }
  return { fields }
}

async function post(
  login: OAuthLogin,
  { fields, authorization }: TokenRequest,
  endpoint: string,
  signal: AbortSignal,
): Promise<{ status: number; body: string }> {
  const form = new URLSearchParams({ ...fields, ...(login.scope && { scope: login.scope }) })
  const headers = {
    ...(authorization && { authorization }),
    accept: 'application/json',
    'content-type': 'application/x-www-form-urlencoded',
  }
  const options = { method: 'POST', headers, signal, agent: false, timeout: TIMEOUT_MS }
  const request =
    login.endpoint.protocol === 'https:'
      ? httpsRequest(login.endpoint, { ...options, ...(await readTlsOptions(login.options)) })
      : httpRequest(login.endpoint, options)
  request.on('timeout', () => request.destroy(new Error(`no answer for ${TIMEOUT_MS} ms`)))
  request.on('error', () => undefined) // Once the reply has begun, a fault also ends its stream.
  try {
    const [reply] = (await once(request.end(form.toString()), 'response')) as [IncomingMessage]
    let body = ''
    for await (const chunk of reply.setEncoding('utf8')) {
      body += chunk as string
      if (body.length > MAX_REPLY_BYTES) break
    }
    return { status: reply.statusCode ?? 0, body }
  } catch (error) {
    throw new RetriableError(`${endpoint} cannot be reached: ${messageOf(error)}`)
  }
}

function fieldsOf(json: string): Record<string, unknown> {
  try {
    return { ...(JSON.parse(json) as object) }
  } catch {
    return {}
  }
}
