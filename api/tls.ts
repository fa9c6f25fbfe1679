import type { SecureContextOptions, TlsOptions } from 'node:tls'
import { FatalError, keysUnder, readTlsOptions, type RawConfig } from '../sdk/index.ts'

/** As in Connect: if any key has the prefix, only such keys count; otherwise the worker's own `ssl.*` keys do. */
function restProperties(properties: RawConfig): RawConfig {
  const own = keysUnder(properties, 'listeners.https.')
  return Object.keys(own).length > 0 ? own : properties
}

export async function serverTls(workerProperties: RawConfig): Promise<TlsOptions> {
  const properties = restProperties(workerProperties)
  const options = await readTlsOptions(properties)
  if (options.key === undefined) {
    throw new FatalError('An https listener needs a key.', { hint: 'Set listeners.https.ssl.keystore.location.' })
  }
  const clientAuth = properties['ssl.client.auth']?.trim().toLowerCase() ?? 'none'
  if (!['none', 'requested', 'required'].includes(clientAuth)) {
    throw new FatalError('ssl.client.auth must be none, requested or required.')
  }
  if (clientAuth === 'required' && options.ca === undefined) {
    const hint = 'Set listeners.https.ssl.truststore.location.'
    throw new FatalError('ssl.client.auth=required needs a truststore, or any public certificate would do.', { hint })
  }
  return { ...options, requestCert: clientAuth !== 'none', rejectUnauthorized: clientAuth === 'required' }
}

/** For requests to other workers. */
export async function peerTls(workerProperties: RawConfig): Promise<SecureContextOptions> {
  const properties = restProperties(workerProperties)
  const checksName = properties['ssl.endpoint.identification.algorithm']?.trim() !== ''
  return { ...(await readTlsOptions(properties)), ...(!checksName && { checkServerIdentity: () => undefined }) }
}
