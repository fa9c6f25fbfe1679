import type { Socket } from 'node:net'
import type { ConnectionOptions } from 'node:tls'
import { readTlsOptions } from '../../../sdk/tls/index.ts'
import type { ClientProperties } from '../contract.ts'
import type { SaslOptions } from '../protocol/kafkajs.ts'
import { type Login, readLogin } from './login.ts'
import { securityProtocol } from './problems.ts'

type TlsConnector = (options: ConnectionOptions, onConnect: () => void) => Socket

/** `signal` fires when the connection that logs in has ended. */
export type Authenticator = (signal: AbortSignal) => SaslOptions

/** What each new connection needs. `null` is none. */
export interface Security {
  /** Reads the stores afresh, so a renewed certificate needs no restart. */
  tls(): Promise<TlsConnector | null>
  sasl(signal: AbortSignal): Promise<SaslOptions | null>
}

/** For properties in which no problem was found. */
export function createSecurity(properties: ClientProperties): Security {
  const protocol = securityProtocol(properties)
  let authenticator: Promise<Authenticator> | undefined
  return {
    async tls() {
      if (!protocol.endsWith('SSL')) return null
      const [{ connect }, stores] = await Promise.all([import('node:tls'), readTlsOptions(properties)])
      const anyName = properties['ssl.endpoint.identification.algorithm']?.trim() === ''
      const checks = { rejectUnauthorized: true, ...(anyName && { checkServerIdentity: () => undefined }) }
      return (options, onConnect) => connect({ ...options, ...stores, ...checks }, onConnect)
    },
    async sasl(signal) {
      if (!protocol.startsWith('SASL')) return null
      return (await (authenticator ??= loadAuthenticator(readLogin(properties))))(signal)
    },
  }
}

async function loadAuthenticator(login: Login): Promise<Authenticator> {
  switch (login.kind) {
    case 'password':
      return () => ({ mechanism: login.mechanism, username: login.username, password: login.password })
    case 'oauth':
      return (await import('./oauth.ts')).oauthAuthenticator(login)
    case 'kerberos':
      return (await import('./kerberos.ts')).kerberosAuthenticator(login)
    case 'iam':
      return (await import('./msk-iam.ts')).iamAuthenticator(login)
  }
}
