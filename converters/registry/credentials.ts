import { basicAuthorization, requestAccessToken, urlCredentials } from '../../sdk/index.ts'
import type { Transport } from './http.ts'

/** Gives the `Authorization` header for a request to a URL, if there is to be one. */
export type Credentials = (url: URL) => Promise<string | undefined> | string | undefined

export const credentialsInUrl: Credentials = (url) => {
  const { user, password } = urlCredentials(url)
  return user === '' ? undefined : basicAuthorization(user, password)
}

export interface OAuthClient {
  readonly tokenUrl: URL
  readonly id: string
  readonly secret: string
  readonly scope: string | null
}

/** A token serves a burst of lookups, and is not kept for long enough to be revoked or to expire. */
const LONGEST_TOKEN_USE_MS = 30_000

/** OAuth's client credentials grant. */
export function clientCredentials(client: OAuthClient, transport: Transport): Credentials {
  const request = {
    form: { grant_type: 'client_credentials' },
    scope: client.scope,
    authorization: basicAuthorization(client.id, client.secret),
    hint: "Check the converter's client id, secret and scope.",
  }
  let held: { header: string; until: number } | undefined
  return async () => {
    if (held && performance.now() < held.until) return held.header
    const { token, lifetimeMs } = await requestAccessToken(client.tokenUrl, request, transport)
    held = { header: `Bearer ${token}`, until: performance.now() + Math.min(lifetimeMs / 2, LONGEST_TOKEN_USE_MS) }
    return held.header
  }
}
