import type { ClientProperties } from '../contract.ts'
import { listProperty, parseAddress, property, TIMEOUT_DEFAULTS } from '../settings.ts'
import { readLogin } from './login.ts'
import { WrongProperty } from './wrong-property.ts'

export interface PropertyProblem {
  readonly key: string
  /** Whole sentences. They quote no value, so they hold no secret. */
  readonly message: string
}

const PROTOCOLS = ['PLAINTEXT', 'SSL', 'SASL_PLAINTEXT', 'SASL_SSL']
const STORE_TYPES = ['JKS', 'PKCS12', 'PEM']
const MAX_CLIENT_ID_BYTES = 32_767

export function securityProtocol(properties: ClientProperties): string {
  return property(properties, 'security.protocol')?.toUpperCase() ?? 'PLAINTEXT'
}

/** Everything that is wrong with a client's properties, as far as can be told without a file or a broker. */
export function clientPropertyProblems(properties: ClientProperties): PropertyProblem[] {
  const protocol = securityProtocol(properties)
  const problems = [...connectionProblems(properties)]
  if (!PROTOCOLS.includes(protocol)) {
    return [...problems, { key: 'security.protocol', message: `It must be one of ${PROTOCOLS.join(', ')}.` }]
  }
  if (protocol.endsWith('SSL')) problems.push(...tlsProblems(properties))
  if (protocol.startsWith('SASL')) problems.push(...loginProblems(properties))
  return problems
}

function* connectionProblems(properties: ClientProperties): Generator<PropertyProblem> {
  const servers = listProperty(properties, 'bootstrap.servers')
  if (servers.length === 0 || !servers.every(parseAddress)) {
    yield { key: 'bootstrap.servers', message: 'It must be a list of host:port.' }
  }
  if (Buffer.byteLength(properties['client.id'] ?? '') > MAX_CLIENT_ID_BYTES) {
    yield { key: 'client.id', message: `It must be at most ${MAX_CLIENT_ID_BYTES} bytes long.` }
  }
  for (const key of Object.keys(TIMEOUT_DEFAULTS)) {
    const value = property(properties, key) ?? '1'
    const least = key === 'metadata.max.age.ms' ? 0 : 1
    if (!/^\d+$/.test(value) || Number(value) < least)
      yield { key, message: `It must be a whole number, ${least} or more.` }
  }
}

function* tlsProblems(properties: ClientProperties): Generator<PropertyProblem> {
  const has = (key: string): boolean => property(properties, key) !== undefined
  for (const key of ['ssl.keystore.type', 'ssl.truststore.type']) {
    if (!STORE_TYPES.includes(property(properties, key)?.toUpperCase() ?? 'JKS')) {
      yield { key, message: `It must be one of ${STORE_TYPES.join(', ')}.` }
    }
  }
  if (has('ssl.keystore.key') !== has('ssl.keystore.certificate.chain')) {
    yield { key: 'ssl.keystore.key', message: 'It and ssl.keystore.certificate.chain must be set together.' }
  }
  for (const [inline, location] of [
    ['ssl.keystore.key', 'ssl.keystore.location'],
    ['ssl.truststore.certificates', 'ssl.truststore.location'],
  ] as const) {
    if (has(inline) && has(location)) yield { key: inline, message: `It and ${location} cannot both be set.` }
  }
  if ((property(properties, 'ssl.endpoint.identification.algorithm') ?? 'https').toLowerCase() !== 'https') {
    yield { key: 'ssl.endpoint.identification.algorithm', message: 'It must be https, or empty.' }
  }
  const versions = listProperty(properties, 'ssl.enabled.protocols')
  if (versions.length > 0 && !versions.some((version) => /^TLSv1\.[23]$/i.test(version))) {
    yield { key: 'ssl.enabled.protocols', message: 'It must include TLSv1.2 or TLSv1.3.' }
  }
  if (has('ssl.engine.factory.class')) {
    yield { key: 'ssl.engine.factory.class', message: 'It names a Java class that cannot run here.' }
  }
}

function loginProblems(properties: ClientProperties): PropertyProblem[] {
  try {
    readLogin(properties)
    return []
  } catch (error) {
    if (error instanceof WrongProperty) return [{ key: error.key, message: error.message }]
    throw error
  }
}
