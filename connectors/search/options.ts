import type { AwsLogin, ChangeConfig, RawConfig } from '../../sdk/index.ts'

export interface ConnectionOptions {
  readonly urls: readonly string[]
  /** The value of the Authorization header. */
  readonly authorization: string | null
  readonly aws: AwsLogin | null
  /** Java's `ssl.*` keys. */
  readonly tls: RawConfig
  readonly checksCertificate: boolean
  readonly proxy: { readonly url: string; readonly authorization: string | null } | null
  readonly compresses: boolean
  readonly connectTimeoutMs: number
  readonly readTimeoutMs: number
}

export interface BulkOptions {
  readonly maxActions: number
  readonly maxBytes: number
  readonly maxInFlight: number
  /** The ingest pipeline. */
  readonly pipeline?: string | null
}

/** Where a topic's documents go. */
export interface Destination {
  readonly name: string
  readonly isDataStream: boolean
  /** Whether it is the user's to create. */
  readonly mustExist: boolean
}

export interface DataStreamOptions {
  /** The first of these that a record has gives `@timestamp`; else the record's own timestamp does. */
  readonly timestampFields: readonly string[]
  /** Whether an index template is made for a stream that matches none. */
  readonly createsTemplate: boolean
}

export type IdSource = 'key' | 'coordinates' | 'server'

/** Where a routing value is: in the key, or in the value at a path. */
export interface Routing {
  readonly from: 'key' | 'value'
  readonly path: readonly string[]
}

/** What the Java sinks do in their own way. */
export interface JavaOptions {
  readonly destination: (topic: string) => Destination
  readonly idSource: (topic: string) => IdSource
  readonly ignoresSchema: (topic: string) => boolean
  readonly compactsMaps: boolean
  readonly versionHeader: string | null
  readonly dropsInvalid: boolean
}

/** What the one writer does, in whichever dialect it was configured. */
export interface Options {
  readonly connection: ConnectionOptions
  readonly bulk: BulkOptions
  /** `null` for the default. */
  readonly indexName: string | null
  readonly method: 'index' | 'upsert'
  readonly isDataStream: boolean
  readonly dataStreams: DataStreamOptions
  /** Whether each record is a document of its own, which no later record finds again. */
  readonly isLog: boolean
  /** Each is `field`, or `table:field` for one table alone. */
  readonly idFields: readonly string[]
  readonly routing: Routing | null
  readonly versionSource: 'offset' | 'partition' | 'none'
  readonly onNull: 'delete' | 'ignore' | 'fail'
  readonly truncates: boolean
  readonly changes: ChangeConfig
  /** Whether a rejected document is skipped even if the connector tolerates no errors. */
  readonly skipsMalformed: boolean
  readonly onConflict: 'count' | 'warn' | 'reject'
  readonly java: JavaOptions | null
}

export function toleratesErrors(raw: RawConfig): boolean {
  return raw['errors.tolerance']?.trim().toLowerCase() === 'all'
}
