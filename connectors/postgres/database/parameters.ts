// The parameters of a connection URL. One that asks for protection is honoured or refused, and never ignored.

export type Parameters = ReadonlyMap<string, string>

const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'] as const
const TLS_VERSIONS = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'] as const
const AUTH_METHODS = ['password', 'md5', 'gss', 'sspi', 'scram-sha-256', 'oauth', 'none'] as const

export type SslMode = (typeof SSL_MODES)[number]
export type TlsVersion = (typeof TLS_VERSIONS)[number]
export type AuthMethod = (typeof AUTH_METHODS)[number]

export interface Protection {
  readonly sslMode: SslMode
  /** Paths of files, and the password of the key. */
  readonly ssl: Readonly<Record<'rootCert' | 'crl' | 'cert' | 'key' | 'password', string | undefined>>
  readonly minTlsVersion: TlsVersion | undefined
  readonly maxTlsVersion: TlsVersion | undefined
  /** How the server may have us log in. */
  readonly authMethods: readonly AuthMethod[]
  readonly channelBinding: 'disable' | 'prefer' | 'require'
}

/** Names are in lower case. Those that are read, here or with the address, and libpq's that only tune. */
const KNOWN = new Set(
  `host port dbname user password options currentschema application_name applicationname connect_timeout connecttimeout
   ssl sslmode requiressl sslrootcert sslcrl sslcert sslkey sslpassword ssl_min_protocol_version ssl_max_protocol_version
   require_auth requireauth channel_binding channelbinding fallback_application_name client_encoding keepalives
   keepalives_idle keepalives_interval keepalives_count tcp_user_timeout load_balance_hosts sslresponsetimeout`.split(
    /\s+/,
  ),
)

/** Those of which only some values can be honoured. */
const LIMITED = new Map([
  ['sslfactory', /^$|\.(LibPQFactory|NonValidatingFactory|DefaultJavaSSLFactory)$/],
  ['target_session_attrs', /^(any|read-write|primary)$/i],
  ['targetservertype', /^(any|primary|master|preferPrimary)$/i],
  ['gssencmode', /^(disable|allow|prefer)$/i],
  ['sslnegotiation', /^postgres$/i],
  ['sslcertmode', /^allow$/i],
  ['sslcompression', /^0$/],
  ['sslsni', /^1$/],
  // MySQL's, which JDBC configs often carry along.
  ['usessl', /^false$/i],
  ['verifyservercertificate', /^false$/i],
  ['allowpublickeyretrieval', /^/],
])

/** The JDBC driver has many properties that only tune it. A name like these is no such one. */
const BEARS_ON_PROTECTION =
  /ssl|tls|auth|gss|sspi|krb|kerberos|jaas|spnego|cert|bind|crypt|secur|pass|pwd|socketfactory$|^s+l+_?mode$/i

export function refuseUnknown(parameters: Parameters, isJdbc: boolean): void {
  for (const [name, value] of parameters) {
    // A name may be the rest of a password whose & or ? was not escaped.
    const shown = /^[a-z_.-]{1,40}$/.test(name) && value !== '' ? `The parameter ${name}` : 'A parameter'
    if (!name.endsWith('password') && /[?;&]\w*(password|pwd)=/i.test(value)) {
      throw new Error(`${shown} runs on into a password. Put & between parameters`)
    }
    if (KNOWN.has(name) || LIMITED.get(name)?.test(value)) continue
    if (LIMITED.has(name)) throw new Error(`${shown} has a value that cannot be honoured here`)
    if (
      isJdbc &&
      ((value === '' && /factory|verifier|callback|classname/.test(name)) || !BEARS_ON_PROTECTION.test(name))
    )
      continue
    throw new Error(`${shown} is unknown or cannot be honoured here. The Postgres guide lists those that can`)
  }
}

function choice<Choice extends string>(name: string, text: string, choices: readonly Choice[]): Choice {
  const found = choices.find((each) => each.toLowerCase() === text.trim().toLowerCase())
  if (found === undefined) throw new Error(`${name} must be one of: ${choices.join(', ')}`)
  return found
}

/** The least that the parameters other than `sslmode` ask for. */
function impliedSslMode(parameters: Parameters, bindsChannel: boolean): SslMode | undefined {
  const ssl = choice('ssl', (parameters.get('ssl') ?? 'false') || 'true', ['true', '1', 'require', 'false', '0'])
  if (parameters.get('sslrootcert') === 'system' || ssl === 'true' || ssl === '1') return 'verify-full'
  const isRequired = choice('requiressl', parameters.get('requiressl') ?? '0', ['0', '1', 'false']) === '1'
  const setsUpTls = [...parameters].some(([name, value]) => value !== '' && /^ssl(rootcert|crl|cert|key|_m)/.test(name))
  return ssl === 'require' || isRequired || bindsChannel || setsUpTls ? 'require' : undefined
}

function readSslMode(parameters: Parameters, bindsChannel: boolean): SslMode {
  const [given, implied] = [parameters.get('sslmode'), impliedSslMode(parameters, bindsChannel)]
  const asked = given === undefined ? (implied ?? 'prefer') : choice('sslmode', given, SSL_MODES)
  if (parameters.get('sslrootcert') === 'system' && asked !== 'verify-full') {
    throw new Error('sslrootcert=system needs sslmode=verify-full')
  }
  if (implied && asked === 'disable')
    throw new Error('sslmode=disable contradicts another parameter, which asks for TLS')
  const mode = implied && (asked === 'allow' || asked === 'prefer') ? 'require' : asked
  const trustsAnyone = parameters.get('sslfactory')?.endsWith('.NonValidatingFactory') ?? false
  return trustsAnyone && mode.startsWith('verify') ? 'require' : mode
}

/** A list of the methods that are allowed, or of those that are not, each after a `!`. */
function readAuthMethods(list = ''): readonly AuthMethod[] {
  if (list === '') return AUTH_METHODS
  const items = list.split(',').map((item) => item.trim())
  const isNegated = items.every((item) => item.startsWith('!'))
  const named = items.map((item) => choice('require_auth', isNegated ? item.slice(1) : item, AUTH_METHODS))
  return AUTH_METHODS.filter((method) => named.includes(method) !== isNegated)
}

export function readProtection(parameters: Parameters): Protection {
  const binding = parameters.get('channel_binding') ?? parameters.get('channelbinding') ?? 'disable'
  const channelBinding = choice('channel_binding', binding, ['disable', 'prefer', 'require'])
  const [minTlsVersion, maxTlsVersion] = ['ssl_min_protocol_version', 'ssl_max_protocol_version'].map((name) => {
    const version = parameters.get(name)
    return version ? choice(name, version, TLS_VERSIONS) : undefined
  })
  const ssl = {
    rootCert: parameters.get('sslrootcert'),
    crl: parameters.get('sslcrl'),
    cert: parameters.get('sslcert'),
    key: parameters.get('sslkey'),
    password: parameters.get('sslpassword'),
  }
  if (ssl.cert && !ssl.key) throw new Error('sslcert needs sslkey')
  if (ssl.crl && !ssl.rootCert) throw new Error('sslcrl needs sslrootcert')
  return {
    sslMode: readSslMode(parameters, channelBinding === 'require'),
    ssl,
    minTlsVersion,
    maxTlsVersion,
    authMethods: readAuthMethods(parameters.get('require_auth') ?? parameters.get('requireauth')),
    channelBinding,
  }
}
