import { createPrivateKey } from 'node:crypto'
import { readFile } from 'node:fs/promises'
import type { ConnectionOptions } from 'node:tls'
import { FatalError, messageOf } from '../../../sdk/index.ts'
import type { Address } from './address.ts'

async function read(parameter: string, path: string): Promise<Buffer> {
  try {
    return await readFile(path)
  } catch (error) {
    throw new FatalError(`Cannot read ${parameter}: ${messageOf(error)}`, {
      hint: `Put the file on every worker, or correct ${parameter} in connection.url.`,
    })
  }
}

/** libpq takes keys in PEM, and the JDBC driver in DER or PKCS #12. */
async function identity({ cert, key, password }: Address['ssl']): Promise<ConnectionOptions> {
  if (!key) return {}
  const content = await read('sslkey', key)
  const passphrase = password === undefined ? {} : { passphrase: password }
  if (/\.(p12|pfx)$/i.test(key)) return { pfx: content, ...passphrase }
  const certificate = cert ? { cert: await read('sslcert', cert) } : {}
  try {
    const format = content.includes('-----BEGIN') ? 'pem' : 'der'
    const privateKey = createPrivateKey({ key: content, format, type: 'pkcs8', ...passphrase })
    return { ...certificate, key: privateKey.export({ format: 'pem', type: 'pkcs8' }) }
  } catch (error) {
    throw new FatalError(`sslkey holds no key that can be read: ${messageOf(error)}`, {
      hint: 'Give a key in PEM, PKCS #8 or PKCS #12, with sslpassword if it is encrypted.',
    })
  }
}

/** The ways to connect that `sslmode` allows, in the order to try them. `false` is without TLS. */
export async function tlsChoices({
  sslMode,
  ssl,
  minTlsVersion,
  maxTlsVersion,
}: Address): Promise<(ConnectionOptions | false)[]> {
  if (sslMode === 'disable') return [false]
  const hasRoot = Boolean(ssl.rootCert) && ssl.rootCert !== 'system'
  // As in libpq, `require` checks the certificate's issuer once it is given a root.
  const verifies = sslMode.startsWith('verify') || (sslMode === 'require' && hasRoot)
  const options: ConnectionOptions = {
    ...(await identity(ssl)),
    ...(verifies && hasRoot && { ca: await read('sslrootcert', ssl.rootCert ?? '') }),
    ...(ssl.crl && { crl: await read('sslcrl', ssl.crl) }),
    ...(minTlsVersion && { minVersion: minTlsVersion }),
    ...(maxTlsVersion && { maxVersion: maxTlsVersion }),
    ...(sslMode !== 'verify-full' && { checkServerIdentity: () => undefined }),
    rejectUnauthorized: verifies,
  }
  return sslMode === 'prefer' ? [options, false] : sslMode === 'allow' ? [false, options] : [options]
}
