import type { ClientProperties } from '../contract.ts'
import { property } from '../settings.ts'
import { type JaasEntry, parseJaas } from './jaas.ts'
import { type OAuthLogin, readOAuthLogin } from './oauth-login.ts'
import { WrongProperty } from './wrong-property.ts'

export interface KerberosLogin {
  readonly kind: 'kerberos'
  readonly serviceName: string
  readonly principal: string | undefined
  /** Without one, the ticket cache must hold a ticket. */
  readonly keytab: string | undefined
  readonly ticketCache: string | undefined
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
  | KerberosLogin

const MECHANISM = 'sasl.mechanism'
const JAAS = 'sasl.jaas.config'
const SERVICE_NAME = 'sasl.kerberos.service.name'
const PASSWORD_MECHANISMS = ['PLAIN', 'SCRAM-SHA-256', 'SCRAM-SHA-512']
const SUPPORTED = `Use ${PASSWORD_MECHANISMS.join(', ')}, GSSAPI, OAUTHBEARER or AWS_MSK_IAM.`
const HANDLER_KEYS = ['sasl.login.callback.handler.class', 'sasl.client.callback.handler.class']
/** Java classes whose work is built in, by the end of their names. */
const BUILT_IN_CLASSES =
  /\.(OAuthBearerLoginCallbackHandler|IAM\w+CallbackHandler|(Default|ClientCredentials|JwtBearer|File)JwtRetriever)$/

/** Reads the `sasl.*` properties, or throws a `WrongProperty`. */
export function readLogin(properties: ClientProperties): Login {
  const mechanism = property(properties, MECHANISM)?.toUpperCase() ?? 'GSSAPI'
  if (![...PASSWORD_MECHANISMS, 'GSSAPI', 'OAUTHBEARER', 'AWS_MSK_IAM'].includes(mechanism)) {
    throw new WrongProperty(MECHANISM, `The mechanism is unknown. ${SUPPORTED}`)
  }
  for (const key of [...HANDLER_KEYS, 'sasl.login.class', 'sasl.oauthbearer.jwt.retriever.class']) {
    const javaClass = property(properties, key)
    if (javaClass !== undefined && !BUILT_IN_CLASSES.test(javaClass)) {
      throw new WrongProperty(key, 'It names a Java class that cannot run here.')
    }
  }
  const options = jaasOptions(properties)
  if (mechanism === 'GSSAPI') return kerberosLogin(properties, options)
  if (mechanism === 'AWS_MSK_IAM') return { kind: 'iam', mechanism, options }
  if (mechanism !== 'OAUTHBEARER') return passwordLogin(mechanism, options)
  const viaIam = HANDLER_KEYS.some((key) => /\.IAM\w+$/.test(property(properties, key) ?? ''))
  return viaIam ? { kind: 'iam', mechanism, options } : readOAuthLogin(properties, options)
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

function kerberosLogin(properties: ClientProperties, options: JaasEntry['options']): KerberosLogin {
  const serviceName = property(properties, SERVICE_NAME) ?? options.serviceName
  if (!serviceName) {
    const advice = `For another mechanism, set ${MECHANISM}.`
    throw new WrongProperty(
      SERVICE_NAME,
      `GSSAPI (Kerberos) needs the first part of the brokers' principals here. ${advice}`,
    )
  }
  const { principal, ticketCache, useKeyTab = '', keyTab = '/etc/krb5.keytab' } = options
  const keytab = useKeyTab.toLowerCase() === 'true' ? keyTab : undefined
  if (keytab !== undefined && !principal) throw new WrongProperty(JAAS, 'A keytab needs principal="..." here.')
  return { kind: 'kerberos', serviceName, principal, keytab, ticketCache }
}
