import type { ClientProperties } from './contract.ts'

export interface Address {
  readonly host: string
  readonly port: number
}

export interface ClientSettings {
  readonly bootstrap: readonly Address[]
  readonly clientId: string
  readonly connectTimeoutMs: number
  /** How long a broker may be silent while it owes an answer. */
  readonly requestTimeoutMs: number
  /** How long a call keeps trying before it reports an outage. */
  readonly patienceMs: number
  /** How often to look for new topics, partitions and leaders. */
  readonly metadataMaxAgeMs: number
  readonly rack: string
}

export const TIMEOUT_DEFAULTS = {
  'socket.connection.setup.timeout.ms': 10_000,
  'request.timeout.ms': 10_000,
  'default.api.timeout.ms': 10_000,
  'metadata.max.age.ms': 3000,
} as const

/** Well within what a timer can hold. */
const LONGEST_TIMEOUT_MS = 1_000_000_000

/** Java's `retry.backoff.ms`, which bounds its refreshes likewise. */
const SHORTEST_METADATA_AGE_MS = 100

export function addressText({ host, port }: Address): string {
  return host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`
}

/** A property without stray spaces. An empty one counts as not set. */
export function property(properties: ClientProperties, key: string): string | undefined {
  const value = properties[key]?.trim()
  return value === '' ? undefined : value
}

export function listProperty(properties: ClientProperties, key: string): string[] {
  return (properties[key] ?? '').split(/[\s,]+/).filter((item) => item !== '')
}

/** Reads `host:port` as Java does, with an optional `LISTENER://` before it and brackets round an IPv6 address. */
export function parseAddress(text: string): Address | undefined {
  const [, bracketed, plain, digits] = /^(?:[\w.-]+:\/\/)?(?:\[([\w:.%]+)\]|([\w:.%-]+)):(\d{1,5})$/.exec(text) ?? []
  const host = bracketed ?? plain
  const port = Number(digits)
  return host !== undefined && port >= 1 && port <= 65535 ? { host, port } : undefined
}

/** For properties in which no problem was found. */
export function clientSettings(properties: ClientProperties): ClientSettings {
  const timeout = (key: keyof typeof TIMEOUT_DEFAULTS): number =>
    Math.min(Number(property(properties, key) ?? TIMEOUT_DEFAULTS[key]), LONGEST_TIMEOUT_MS)
  return {
    bootstrap: listProperty(properties, 'bootstrap.servers').flatMap((text) => parseAddress(text) ?? []),
    clientId: property(properties, 'client.id') ?? 'penstock',
    connectTimeoutMs: timeout('socket.connection.setup.timeout.ms'),
    requestTimeoutMs: timeout('request.timeout.ms'),
    patienceMs: timeout('default.api.timeout.ms'),
    metadataMaxAgeMs: Math.max(timeout('metadata.max.age.ms'), SHORTEST_METADATA_AGE_MS),
    rack: property(properties, 'client.rack') ?? '',
  }
}
