import { FatalError, RetriableError } from '../faults.ts'
import { httpRequest, jsonMembers, type HttpRequest } from './request.ts'

export interface TokenRequest {
  /** The grant, such as `{ grant_type: 'client_credentials' }`. */
  readonly form: Readonly<Record<string, string>>
  readonly scope?: string | null | undefined
  readonly authorization?: string
  /** What a user should check when the endpoint refuses. */
  readonly hint: string
}

export interface AccessToken {
  readonly token: string
  /** 0 if the endpoint does not say. */
  readonly lifetimeMs: number
}

/** A load balancer with no server behind it may answer with any other status. */
const REFUSALS = new Set([400, 401, 403])

/** Asks an OAuth 2 token endpoint. A refusal is a `FatalError`, and any other failure a `RetriableError`. */
export async function requestAccessToken(url: URL, request: TokenRequest, options: HttpRequest): Promise<AccessToken> {
  const { form, scope, authorization, hint } = request
  const reply = await httpRequest(url, {
    ...options,
    method: 'POST',
    headers: {
      ...(authorization && { authorization }),
      accept: 'application/json',
      'content-type': 'application/x-www-form-urlencoded',
    },
    body: new URLSearchParams({ ...form, ...(scope && { scope }) }).toString(),
  })
  const { access_token: token, expires_in: seconds, error } = jsonMembers(reply)
  if (reply.status === 200 && typeof token === 'string' && token !== '') {
    return { token, lifetimeMs: (Number(seconds) || 0) * 1000 }
  }
  // The rest of the URL, and of the reply, may hold a secret.
  const code = typeof error === 'string' && /^[a-z_]{1,40}$/.test(error) ? ` (${error})` : ''
  const message = `The token endpoint ${url.origin}${url.pathname} answered ${reply.status}${code}, with no access token`
  throw REFUSALS.has(reply.status) ? new FatalError(message, { hint }) : new RetriableError(message)
}
