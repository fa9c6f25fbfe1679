import { unescape } from 'node:querystring'

export interface UrlCredentials {
  readonly user: string
  readonly password: string
}

/** What stands before the `@` of a URL, unescaped. A part that is not there is empty. */
export function urlCredentials({ username, password }: URL): UrlCredentials {
  return { user: unescape(username), password: unescape(password) }
}

/** The `Authorization` header of Basic authentication. */
export function basicAuthorization(user: string, password: string): string {
  return `Basic ${Buffer.from(`${user}:${password}`).toString('base64')}`
}
