// Where a server is, and who we are to it, as users write them.
import { basicAuthorization } from '../../../sdk/index.ts'

export function withScheme(url: string): string {
  return /^[a-z][a-z\d+.-]*:\/\//i.test(url) ? url : `http://${url}`
}

export function basic(user: string | null, password: string | null): string | null {
  return user === null ? null : basicAuthorization(user, password ?? '')
}
