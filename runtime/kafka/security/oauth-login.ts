import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { ClientProperties } from '../contract.ts'
import { listProperty, property } from '../settings.ts'
import type { JaasEntry } from './jaas.ts'
import { WrongProperty } from './wrong-property.ts'

/** An assertion that is signed anew for each request. */
export interface SignedAssertion {
  readonly keyFile: string
  readonly passphrase: string | undefined
  readonly algorithm: string
  readonly templateFile: string | undefined
  readonly claims: Readonly<Record<'iss' | 'sub' | 'aud', string | undefined>>
  readonly expiresInSeconds: number
  readonly validSinceSeconds: number
  readonly hasId: boolean
}

export type Assertion = { readonly file: string } | SignedAssertion

/** How a token is come by: RFC 6749's client credentials, either use of RFC 7523, or a file that another program renews. */
export type Grant =
  | {
      readonly is: 'client-secret'
      readonly clientId: string
      readonly clientSecret: string
      readonly isEncoded: boolean
    }
  | { readonly is: 'client-assertion'; readonly clientId: string | undefined; readonly assertion: Assertion }
  | { readonly is: 'jwt-bearer'; readonly assertion: Assertion }
  | { readonly is: 'token-file'; readonly file: string }

export interface OAuthLogin {
  readonly kind: 'oauth'
  readonly endpoint: URL
  readonly grant: Grant
  readonly scope: string | undefined
  /** The JAAS options, which may hold `extension_*` and, for the endpoint, `ssl.*`. */
  readonly options: JaasEntry['options']
}

export const ALLOWED_OAUTH_FILES = 'org.apache.kafka.sasl.oauthbearer.allowed.files'
export const ALLOWED_OAUTH_URLS = 'org.apache.kafka.sasl.oauthbearer.allowed.urls'

const PREFIX = 'sasl.oauthbearer.'
const ENDPOINT = `${PREFIX}token.endpoint.url`
const FILE_KEYS = ['assertion.file', 'assertion.private.key.file', 'assertion.template.file'].map((key) => PREFIX + key)

/**
 * Those of a connector's overrides that name a file which the worker does not allow. What is read from one goes to a
 * broker or an endpoint that the connector may choose too.
 */
export function forbiddenFiles(overrides: ClientProperties, worker: ClientProperties): { key: string; list: string }[] {
  const allowedFiles = listProperty(worker, ALLOWED_OAUTH_FILES).map((path) => resolve(path))
  const files = FILE_KEYS.filter((key) => {
    const path = property(overrides, key)
    return path !== undefined && !allowedFiles.includes(resolve(path))
  })
  const url = property(overrides, ENDPOINT) ?? ''
  const isForbidden = URL.parse(url)?.protocol === 'file:' && !listProperty(worker, ALLOWED_OAUTH_URLS).includes(url)
  return [
    ...files.map((key) => ({ key, list: ALLOWED_OAUTH_FILES })),
    ...(isForbidden ? [{ key: ENDPOINT, list: ALLOWED_OAUTH_URLS }] : []),
  ]
}

export function readOAuthLogin(properties: ClientProperties, options: JaasEntry['options']): OAuthLogin {
  const endpoint = URL.parse(property(properties, ENDPOINT) ?? '')
  const isFile = endpoint?.protocol === 'file:' && endpoint.host === '' && !/%2f/i.test(endpoint.pathname)
  if (!endpoint || !(isFile || ['http:', 'https:'].includes(endpoint.protocol))) {
    throw new WrongProperty(
      ENDPOINT,
      'OAUTHBEARER needs the http or https URL of a token endpoint here, or the file URL of a token.',
    )
  }
  const grant: Grant = isFile ? { is: 'token-file', file: fileURLToPath(endpoint) } : readGrant(properties, options)
  return { kind: 'oauth', endpoint, grant, scope: property(properties, `${PREFIX}scope`) ?? options.scope, options }
}

function readGrant(properties: ClientProperties, options: JaasEntry['options']): Grant {
  const read = (key: string): string | undefined => property(properties, PREFIX + key)
  if (read('jwt.retriever.class')?.endsWith('.JwtBearerJwtRetriever'))
    return { is: 'jwt-bearer', assertion: readAssertion(read) }
  const clientId = read('client.credentials.client.id') ?? options.clientId
  if (read('assertion.file') ?? read('assertion.claim.iss'))
    return { is: 'client-assertion', clientId, assertion: readAssertion(read) }
  const clientSecret = read('client.credentials.client.secret') ?? options.clientSecret
  if (!clientId || !clientSecret) {
    throw new WrongProperty(
      'sasl.jaas.config',
      'OAUTHBEARER needs clientId="..." and clientSecret="..." here, or an assertion.',
    )
  }
  return { is: 'client-secret', clientId, clientSecret, isEncoded: read('header.urlencode')?.toLowerCase() === 'true' }
}

function readAssertion(readOAuth: (key: string) => string | undefined): Assertion {
  const read = (key: string): string | undefined => readOAuth(`assertion.${key}`)
  const wrong = (key: string, message: string): Error => new WrongProperty(`${PREFIX}assertion.${key}`, message)
  const seconds = (key: string, fallback: string): number => {
    const text = read(key) ?? fallback
    if (!/^\d{1,9}$/.test(text)) throw wrong(key, 'It must be a whole number of seconds.')
    return Number(text)
  }
  const [file, keyFile] = [read('file'), read('private.key.file')]
  if (file !== undefined) return { file }
  if (keyFile === undefined) throw wrong('private.key.file', `It or ${PREFIX}assertion.file must be set.`)
  const algorithm = read('algorithm')?.toUpperCase() ?? 'RS256'
  if (algorithm !== 'RS256' && algorithm !== 'ES256') throw wrong('algorithm', 'It must be RS256 or ES256.')
  return {
    keyFile,
    passphrase: read('private.key.passphrase'),
    algorithm,
    templateFile: read('template.file'),
    claims: { iss: read('claim.iss'), sub: read('claim.sub'), aud: read('claim.aud') },
    expiresInSeconds: seconds('claim.exp.seconds', '300'),
    validSinceSeconds: seconds('claim.nbf.seconds', '60'),
    hasId: read('claim.jti.include')?.toLowerCase() === 'true',
  }
}
