import { readTlsOptions, type RawConfig } from '../../sdk/index.ts'
import type { Transport } from './http.ts'

/** @param ssl Java's `ssl.*` properties, less that prefix. */
export async function openTransport(ssl: RawConfig, timeoutMs: number): Promise<Transport> {
  const keys = Object.entries(ssl).map(([key, value]) => [`ssl.${key}`, value] as const)
  const stores = keys.length === 0 ? {} : await readTlsOptions(Object.fromEntries(keys))
  const checksHost = ssl['endpoint.identification.algorithm']?.trim() !== ''
  return { timeoutMs, tls: checksHost ? stores : { ...stores, checkServerIdentity: () => undefined } }
}
