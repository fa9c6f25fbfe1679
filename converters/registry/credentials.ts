import { unescape } from 'node:querystring'
import { FatalError, RetriableError } from '../../sdk/index.ts'
import { exchange, membersOf, refusal, shown, type Transport } from './http.ts'

/** Gives the `Authorization` header for a request to a URL, if there is to be one. */
export type Credentials = (url: URL) => Promise<string | undefined> | string | undefined

export function basic(userAndPassword: string): string {
  return `Basic ${Buffer.from(userAndPassword).toString('base64')}`
}

export const credentialsInUrl: Credentials = ({ username, password }) =>
  username === '' ? undefined : basic(`${unescape(username)}:${unescape(password)}`)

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
  const form = new URLSearchParams({ grant_type: 'client_credentials', ...(client.scope && { scope: client.scope }) })
  const headers = {
    authorization: basic(`${client.id}:${client.secret}`),
    'content-type': 'application/x-www-form-urlencoded',
    accept: 'application/json',
  }
  let held: { header: string; until: number } | undefined
  return async () => {
    if (held && performance.now() < held.until) return held.header
    const reply = await exchange(client.tokenUrl, headers, transport, form)
    if (reply.status === 400) {
      throw new FatalError(`${shown(client.tokenUrl)} refused to issue a token`, {
        hint: "Check the converter's client id, secret and scope.",
      })
    }
    if (reply.status !== 200) throw refusal(client.tokenUrl, reply)
    const { access_token: token, expires_in: seconds } = membersOf(reply)
    if (typeof token !== 'string') throw new RetriableError(`${shown(client.tokenUrl)} answered with no access token`)
    const halfLifeMs = typeof seconds === 'number' ? seconds * 500 : 0
    held = { header: `Bearer ${token}`, until: performance.now() + Math.min(halfLifeMs, LONGEST_TOKEN_USE_MS) }
    return held.header
  }
}
