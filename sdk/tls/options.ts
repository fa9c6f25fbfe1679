import { createHash, type X509Certificate } from 'node:crypto'
import { readFile, stat } from 'node:fs/promises'
import type { SecureContextOptions } from 'node:tls'
import type { RawConfig } from '../config/setting.ts'
import { FatalError, messageOf } from '../faults.ts'
import { JKS_MAGIC, readJks } from './jks.ts'
import { readPem } from './pem.ts'
import type { Store } from './store.ts'

const MAX_STORE_BYTES = 8 * 1024 * 1024
const DER_SEQUENCE = 0x30
const KEPT_STORES = 16

/** Opening a PKCS12 store blocks the thread for a good while, so each is opened once. By a digest of it and its password. */
const opened = new Map<string, Store>()

export async function tlsOptionsOf(properties: RawConfig): Promise<SecureContextOptions> {
  const trust = await useStore(properties, 'truststore', ['certificates'], ({ certificates }) => {
    if (certificates.length === 0) throw new Error('it holds no certificate')
    // Java trusts whatever the store holds, an intermediate authority or the peer's own certificate too.
    return { ca: certificates.map(String), allowPartialTrustChain: true }
  })
  const identity = await useStore(properties, 'keystore', ['key', 'certificate.chain'], (store) => {
    const key = store.privateKey(property(properties, 'ssl.key.password'))
    if (!key) throw new Error('it holds no private key')
    const leaf = store.certificates.find((certificate) => certificate.checkPrivateKey(key))
    if (!leaf) throw new Error('it holds no certificate for its private key')
    return { key: key.export({ type: 'pkcs8', format: 'pem' }), cert: chainOf(leaf, store.certificates).join('') }
  })
  return { ...trust, ...identity, ...versions(properties) }
}

async function useStore(
  properties: RawConfig,
  name: 'truststore' | 'keystore',
  inlineKeys: readonly string[],
  use: (store: Store) => SecureContextOptions,
): Promise<SecureContextOptions> {
  const location = property(properties, `ssl.${name}.location`)
  const inline = inlineKeys.flatMap((key) => property(properties, `ssl.${name}.${key}`) ?? []).join('\n')
  if (location === undefined && inline === '') return {}
  try {
    const password = property(properties, `ssl.${name}.password`)
    return use(location === undefined ? readPem(inline) : await readStore(location, password))
  } catch (error) {
    const source = location === undefined ? `ssl.${name}.${inlineKeys.join(' and ')}` : `ssl.${name}.location`
    throw new FatalError(`The ${name} in ${source} cannot be used: ${messageOf(error)}`, {
      hint: `Check ssl.${name}.*. A store may be JKS, PKCS12 or PEM.`,
    })
  }
}

async function readStore(path: string, password: string | undefined): Promise<Store> {
  const facts = await stat(path)
  if (!facts.isFile() || facts.size > MAX_STORE_BYTES) throw new Error('it is not a file of at most 8 MiB')
  const file = await readFile(path)
  if (JKS_MAGIC.equals(file.subarray(0, JKS_MAGIC.length))) return readJks(file, password)
  if (file.includes('-----BEGIN ')) return readPem(file.toString('latin1'))
  if (file[0] !== DER_SEQUENCE) throw new Error('its format is unknown')
  const { readPkcs12 } = await import('./pkcs12.ts')
  const digest = createHash('sha256')
    .update(file)
    .update(password ?? '')
    .digest('hex')
  const store = opened.get(digest) ?? readPkcs12(file, password)
  if (opened.size >= KEPT_STORES) opened.clear()
  opened.set(digest, store)
  return store
}

function chainOf(leaf: X509Certificate, all: readonly X509Certificate[]): X509Certificate[] {
  const others = all.filter((other) => other.fingerprint256 !== leaf.fingerprint256)
  const issuer = others.find((other) => leaf.checkIssued(other))
  return issuer ? [leaf, ...chainOf(issuer, others)] : [leaf]
}

function versions(properties: RawConfig): SecureContextOptions {
  const enabled = property(properties, 'ssl.enabled.protocols')?.toLowerCase()
  if (enabled === undefined) return {}
  return {
    minVersion: enabled.includes('tlsv1.2') ? 'TLSv1.2' : 'TLSv1.3',
    maxVersion: enabled.includes('tlsv1.3') ? 'TLSv1.3' : 'TLSv1.2',
  }
}

function property(properties: RawConfig, key: string): string | undefined {
  const value = properties[key]?.trim()
  return value === '' ? undefined : value
}
