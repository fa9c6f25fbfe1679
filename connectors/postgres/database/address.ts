// Reads a connection URL in libpq's form or in JDBC's.
import { readProtection, refuseUnknown, type Protection } from './parameters.ts'

export interface ConnectionSettings {
  readonly url: string
  readonly user: string | null
  readonly password: string | null
  /** Driver properties from outside the URL. The URL's own win, as they do in the JDBC driver. */
  readonly properties: Readonly<Record<string, string>>
}

export interface Address extends Protection {
  /** Tried in turn, until one takes writes. */
  readonly servers: readonly { readonly host: string; readonly port: number }[]
  readonly database: string | undefined
  readonly user: string | undefined
  readonly password: string | undefined
  /** Command-line options for the server's session. */
  readonly options: string | undefined
  readonly applicationName: string | undefined
  readonly connectTimeoutMs: number
  /** Set if a server that takes no writes will do. */
  readonly isForReading?: true
}

const URL_PARTS = /^postgres(?:ql)?:\/\/(?:([^/?]*)@)?([^/?]*)(?:\/([^?]*))?(?:\?(.*))?$/is
const JDBC_PARTS = /^jdbc:postgresql:(?:\/\/(?:([^/?]*)@)?([^/?]*))?\/?([^?]*)(?:\?(.*))?$/is
const SERVER = /^(?:\[([^\]]+)\]|([^:]*))(?::(\d{1,5}))?$/

const DEFAULT_PORT = 5432
const DEFAULT_CONNECT_TIMEOUT_S = 10

function decode(text: string): string {
  try {
    return decodeURIComponent(text)
  } catch {
    throw new Error('A % in the URL must be written as %25')
  }
}

function splitOnce(text: string, separator: string): [string, string | undefined] {
  const at = text.indexOf(separator)
  return at < 0 ? [text, undefined] : [text.slice(0, at), text.slice(at + 1)]
}

function readParameters(query: string, isJdbc: boolean): [string, string][] {
  return query
    .split('&')
    .filter(Boolean)
    .map((pair) => {
      const [name, value = ''] = splitOnce(pair, '=')
      return [decode(name).trim(), decode(isJdbc ? value.replaceAll('+', ' ') : value)]
    })
}

function readServers(list: string, parameters: ReadonlyMap<string, string>): Address['servers'] {
  return list.split(',').map((server) => {
    const match = SERVER.exec(server.trim())
    const port = Number(match?.[3] ?? parameters.get('port') ?? DEFAULT_PORT)
    if (!match || /[&;=]/.test(server) || !Number.isInteger(port) || port < 1 || port > 65_535) {
      throw new Error('The URL has a bad host or port. In a password, write / as %2F and ? as %3F')
    }
    return { host: parameters.get('host') ?? (decode(match[1] ?? match[2] ?? '') || 'localhost'), port }
  })
}

function readOptions(parameters: ReadonlyMap<string, string>): string | undefined {
  const searchPath = parameters.get('currentschema')?.replace(/[\\ ]/g, '\\$&')
  return (
    [parameters.get('options'), searchPath && `-c search_path=${searchPath}`].filter(Boolean).join(' ') || undefined
  )
}

/** Its errors never quote the URL, which may hold a password. */
export function parseAddress({ url, user, password, properties }: ConnectionSettings): Address {
  const isJdbc = /^jdbc:/i.test(url)
  const match = (isJdbc ? JDBC_PARTS : URL_PARTS).exec(url)
  if (!match) throw new Error('Expected a URL that starts with postgres://, postgresql:// or jdbc:postgresql:')
  const [, credentials = '', servers = '', database = '', query = ''] = match
  const given = [...Object.entries(properties), ...readParameters(query, isJdbc)]
  const parameters = new Map(given.map(([name, value]) => [name.toLowerCase(), value]))
  refuseUnknown(parameters, isJdbc)
  // Postgres would quote such a name in its answer.
  if (/[&;@=]/.test(database)) {
    throw new Error("The database's name runs on. Put ? before the parameters, and in a password write / as %2F")
  }
  const [urlUser, urlPassword] = splitOnce(credentials, ':')
  const timeout = Number(parameters.get('connect_timeout') ?? parameters.get('connecttimeout'))
  return {
    servers: readServers(servers, parameters),
    database: parameters.get('dbname') ?? (decode(database) || undefined),
    user: parameters.get('user') ?? (decode(urlUser) || (user ?? undefined)),
    password: parameters.get('password') ?? (urlPassword ? decode(urlPassword) : (password ?? undefined)),
    ...readProtection(parameters),
    options: readOptions(parameters),
    applicationName: parameters.get('application_name') ?? parameters.get('applicationname'),
    connectTimeoutMs: (timeout >= 0 ? timeout : DEFAULT_CONNECT_TIMEOUT_S) * 1000,
  }
}
