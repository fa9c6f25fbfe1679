import type pg from 'pg'
import { FatalError } from '../../../sdk/index.ts'
import type { AuthMethod, Protection } from './parameters.ts'

const REQUESTS = {
  authenticationCleartextPassword: 'password',
  authenticationMD5Password: 'md5',
  authenticationSASL: 'scram-sha-256',
} as const

/** Connects, and holds the server to `require_auth` and `channel_binding`. No password is sent in a way that they forbid. */
export async function logIn(client: pg.Client, { authMethods, channelBinding }: Protection): Promise<void> {
  const { connection } = client
  let refusal: FatalError | undefined
  let method: AuthMethod = 'none'
  let [isBound, isProven] = [false, false]
  const check = (): void => {
    const isAllowed = authMethods.includes(method)
    if (isAllowed && (isBound || channelBinding !== 'require')) return
    refusal ??= new FatalError(
      isAllowed
        ? 'channel_binding is required, but the server does not offer it'
        : `require_auth does not allow the server's way to log in, which is: ${method}`,
      { hint: "Check the host in connection.url, and the server's pg_hba.conf." },
    )
    connection.stream.destroy()
  }
  for (const [event, asked] of Object.entries(REQUESTS)) {
    connection.prependListener(event, ({ mechanisms }: { mechanisms?: readonly string[] }) => {
      method = asked
      isBound = mechanisms?.includes('SCRAM-SHA-256-PLUS') ?? false
      check()
    })
  }
  connection.prependListener('authenticationSASLFinal', () => (isProven = true))
  connection.prependListener('readyForQuery', function atEnd() {
    connection.removeListener('readyForQuery', atEnd)
    // A server that breaks off the exchange has not shown that it knows the password.
    if (method === 'scram-sha-256' && !isProven) [method, isBound] = ['none', false]
    check()
  })
  try {
    await client.connect()
  } catch (error) {
    throw refusal ?? error
  }
  if (refusal) throw refusal
}
