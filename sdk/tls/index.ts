import type { SecureContextOptions } from 'node:tls'
import type { RawConfig } from '../config/setting.ts'

/**
 * Node's TLS options, for a client or a server, from Java's `ssl.*` keys. A store may be JKS, PKCS12 or PEM, which is
 * told from its bytes. Rejects with a `FatalError` that names the key at fault.
 */
export async function readTlsOptions(properties: RawConfig): Promise<SecureContextOptions> {
  return (await import('./options.ts')).tlsOptionsOf(properties)
}

/** Whether a connection failed because the server's certificate is not trusted, which trying again will not mend. */
export function isUntrustedCertificate(error: unknown): boolean {
  return (
    error instanceof Error && 'code' in error && /CERT|UNABLE_TO_VERIFY|UNABLE_TO_GET_ISSUER/.test(String(error.code))
  )
}
