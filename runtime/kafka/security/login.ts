import type { ClientProperties } from '../contract.ts'
import { property } from '../settings.ts'
import { type JaasEntry, parseJaas } from './jaas.ts'

export interface OAuthLogin {
  readonly kind: 'oauth'
  readonly endpoint: URL
  readonly clientId: string
  readonly clientSecret: string
  readonly scope: string | undefined
  readonly encodeCredentials: boolean
  /** The JAAS options, which may hold `extension_*` and, for the endpoint, `ssl.*`. */
  readonly options: JaasEntry['options']
}

export interface IamLogin {
  readonly kind: 'iam'
  readonly mechanism: 'AWS_MSK_IAM' | 'OAUTHBEARER'
  readonly options: JaasEntry['options']
}

export type Login =
  | { readonly kind: 'password'; readonly mechanism: string; readonly username: string; readonly password: string }
  | OAuthLogin
  | IamLogin

/** A property that cannot be used. The message holds no secret. */
export class WrongProperty extends Error {
  readonly key: string

  constructor(key: string, message: string) {
    super(message)
    this.key = key
  }
}

const MECHANISM = 'sasl.mechanism'
const JAAS = 'sasl.jaas.config'
const ENDPOINT = 'sasl.oauthbearer.token.endpoint.url'
const PASSWORD_MECHANISMS = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512']
const SUPPORTED = `Use ${PASSWORD_MECHANISMS.join(', ')}, OAUTHBEARER or AWS_MSK_IAM.`
const HANDLER_KEYS = ['sasl.login.callback.handler.class', 'sasl.client.callback.handler.class']
/** Java classes whose work is built in, by the end of their names. */
const BUILT_IN_CLASSES =
  /\.(OAuthBearerLoginCallbackHandler|IAM\w+CallbackHandler|(Default|ClientCredentials)JwtRetriever)$/

/** Reads the `sasl.*` properties, or throws a `WrongProperty`. */
export function readLogin(properties: ClientProperties): Login {
  const mechanism = property(properties, MECHANISM)?.toUpperCase()
  if (mechanism === undefined) {
    throw new WrongProperty(
      MECHANISM,
      `It is not set, which means GSSAPI (Kerberos). That is not supported. ${SUPPORTED}`,
    )
  }
  if (mechanism === 'GSSAPI') throw new WrongProperty(MECHANISM, `GSSAPI (Kerberos) is not supported. ${SUPPORTED}`)
  if (![...PASSWORD_MECHANISMS, 'OAUTHBEARER', 'AWS_MSK_IAM'].includes(mechanism)) {
    throw new WrongProperty(MECHANISM, `The mechanism is unknown. ${SUPPORTED}`)
  }
  for (const key of [...HANDLER_KEYS, 'sasl.login.class', 'sasl.oauthbearer.jwt.retriever.class']) {
    const javaClass = property(properties, key)
    if (javaClass !== undefined && !BUILT_IN_CLASSES.test(javaClass)) {
      throw new WrongProperty(key, 'It names a Java class that cannot run here.')
    }
  }
  const options = jaasOptions(properties)
  if (mechanism === 'AWS_MSK_IAM') return { kind: 'iam', mechanism, options }
  if (mechanism !== 'OAUTHBEARER') return passwordLogin(mechanism, options)
  const viaIam = HANDLER_KEYS.some((key) => /\.IAM\w+$/.test(property(properties, key) ?? ''))
  return viaIam ? { kind: 'iam', mechanism, options } : oauthLogin(properties, options)
}

function jaasOptions(properties: ClientProperties): JaasEntry['options'] {
  const text = property(properties, JAAS)
  try {
    return text === undefined ? {} : parseJaas(text).options
  } catch (error) {
    throw error instanceof SyntaxError ? new WrongProperty(JAAS, error.message) : error
  }
}

function passwordLogin(mechanism: string, { username, password, tokenauth }: JaasEntry['options']): Login {
  if (!username || !password)
    throw new WrongProperty(JAAS, `${mechanism} needs username="..." and password="..." here.`)
  if (tokenauth?.toLowerCase() === 'true') throw new WrongProperty(JAAS, 'Delegation tokens are not supported.')
  return { kind: 'password', mechanism, username, password }
}

function oauthLogin(properties: ClientProperties, options: JaasEntry['options']): OAuthLogin {
  const endpoint = URL.parse(property(properties, ENDPOINT) ?? '')
  if (endpoint?.protocol !== 'https:' && endpoint?.protocol !== 'http:') {
    throw new WrongProperty(ENDPOINT, 'OAUTHBEARER needs the http or https URL of a token endpoint here.')
  }
  const clientId = property(properties, 'sasl.oauthbearer.client.credentials.client.id') ?? options.clientId
  const clientSecret = property(properties, 'sasl.oauthbearer.client.credentials.client.secret') ?? options.clientSecret
  if (!clientId || !clientSecret) {
    throw new WrongProperty(JAAS, 'OAUTHBEARER needs clientId="..." and clientSecret="..." here.')
  }
  return {
    kind: 'oauth',
    endpoint,
    clientId,
    clientSecret,
    scope: property(properties, 'sasl.oauthbearer.scope') ?? options.scope,
    encodeCredentials: property(properties, 'sasl.oauthbearer.header.urlencode')?.toLowerCase() === 'true',
    options,
  }
}
