import { basicAuthorization, readTlsOptions, requestAccessToken, type TokenRequest } from '../../../sdk/index.ts'
import type { Authenticator } from './index.ts'
import { customMechanism, presentToken } from './mechanisms.ts'
import { makeAssertion, readJwt } from './oauth-assertion.ts'
import type { Grant, OAuthLogin } from './oauth-login.ts'

const TIMEOUT_MS = 8000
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
  const { grant, endpoint, scope } = login
  if (grant.is === 'token-file') return { token: await readJwt(grant.file), until: 0 }
  const askedAt = Date.now()
  const tls = endpoint.protocol === 'https:' ? await readTlsOptions(login.options) : {}
  const request = { ...(await requestFor(grant)), scope, hint: HINT }
  const { token, lifetimeMs } = await requestAccessToken(endpoint, request, { ...tls, signal, timeoutMs: TIMEOUT_MS })
  return { token, until: askedAt + lifetimeMs * REUSE }
}

async function requestFor(
  grant: Exclude<Grant, { is: 'token-file' }>,
): Promise<Pick<TokenRequest, 'form' | 'authorization'>> {
  if (grant.is === 'client-secret') {
    const encode = grant.isEncoded ? encodeURIComponent : String
    const authorization = basicAuthorization(encode(grant.clientId), encode(grant.clientSecret))
    return { form: { grant_type: 'client_credentials' }, authorization }
  }
  const assertion = await makeAssertion(grant.assertion)
  if (grant.is === 'jwt-bearer')
    return { form: { grant_type: 'urn:ietf:params:oauth:grant-type:jwt-bearer', assertion } }
  const form = {
    grant_type: 'client_credentials',
    client_assertion_type: 'urn:ietf:params:oauth:client-assertion-type:jwt-bearer',
    client_assertion: assertion,
    ...(grant.clientId && { client_id: grant.clientId }),
  }
  return { form }
}
