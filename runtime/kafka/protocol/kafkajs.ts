// The parts of kafkajs that we build on. They are below its public API and untyped, so its version is pinned.
import { createRequire } from 'node:module'
import type { Socket } from 'node:net'
import type { WireWriter } from './wire.ts'

const require = createRequire(import.meta.url)

export interface Encoder {
  writeBuffer(bytes: Buffer): Encoder
}

export interface WireRequest {
  readonly apiKey: number
  readonly apiVersion: number
  readonly apiName: string
  readonly encode: () => Promise<Encoder>
}

export interface VersionRange {
  readonly minVersion: number
  readonly maxVersion: number
}

/** One step of a SASL exchange. Both sides' bytes start with their length. */
export type SaslExchange = (step: {
  request: { encode: () => Promise<Buffer> }
  response: { decode: (bytes: Buffer) => Promise<Buffer>; parse: (bytes: Buffer) => Promise<Buffer> }
}) => Promise<Buffer>

export interface SaslOptions {
  readonly mechanism: string
  readonly username?: string
  readonly password?: string
  readonly authenticationProvider?: (peer: { host: string; saslAuthenticate: SaslExchange }) => {
    authenticate: () => Promise<void>
  }
}

export interface RequestQueue {
  readonly pending: readonly unknown[]
  readonly throttledUntil: number
  scheduleCheckPendingRequests: () => void
  fulfillRequest(reply: { correlationId: number; size: number; payload: Buffer }): void
  rejectAll(error: Error): void
  destroy(): void
}

export interface KafkaJsConnection {
  readonly requestQueue: RequestQueue
  connect(): Promise<unknown>
  authenticate(): Promise<void>
  setVersions(versions: Record<number, VersionRange>): void
  setSupportAuthenticationProtocol(supported: boolean): void
  send<Reply>(exchange: {
    request: WireRequest
    response: { decode: (payload: Buffer) => Reply | Promise<Reply>; parse: (reply: Reply) => Reply }
  }): Promise<Reply>
}

const ignore = (): void => undefined
/** What kafkajs would log also reaches us as an error. */
const silentLogger = {
  namespace: (): unknown => silentLogger,
  debug: ignore,
  info: ignore,
  warn: ignore,
  error: ignore,
}

const Connection = require('kafkajs/src/network/connection.js') as new (options: object) => KafkaJsConnection
const Encoder = require('kafkajs/src/protocol/encoder.js') as new (initialSize: number) => Encoder

export const { errorCodes } = require('kafkajs/src/protocol/error.js') as {
  errorCodes: readonly { code: number; message: string }[]
}

export const murmur2 = require('kafkajs/src/producer/partitioners/default/murmur2.js') as (key: Buffer) => number

export function newConnection(options: {
  host: string
  port: number
  clientId: string
  sasl: SaslOptions | null
  connectionTimeout: number
  socketFactory: (events: { onConnect: () => void }) => Socket
}): KafkaJsConnection {
  const connection = new Connection({
    ...options,
    logger: silentLogger,
    reauthenticationThreshold: 3000,
    // Its request timeout polls ten times a second, even when idle. Callers set a timer per request instead.
    enforceRequestTimeout: false,
    requestTimeout: 0,
  })
  // Left alone, the queue sets a 1 ms timer for ever after its first reply.
  const queue = connection.requestQueue
  const schedule = queue.scheduleCheckPendingRequests.bind(queue)
  queue.scheduleCheckPendingRequests = () => {
    if (queue.pending.length > 0) schedule()
  }
  return connection
}

/** A request in one version, and how to read its reply. Error codes stay in the reply, for the caller to judge. */
export interface Exchange<Reply> {
  readonly encode: WireRequest['encode']
  readonly decode: (payload: Buffer) => Reply | Promise<Reply>
}

/** A request that can be made in a range of versions. The connection takes the newest that its broker knows too. */
export interface Call<Reply> extends VersionRange {
  readonly apiName: ApiName
  readonly inVersion: (version: number) => Exchange<Reply>
}

type ApiName = keyof typeof API_KEYS

export const API_KEYS = {
  Produce: 0,
  Fetch: 1,
  ListOffsets: 2,
  Metadata: 3,
  OffsetCommit: 8,
  OffsetFetch: 9,
  FindCoordinator: 10,
  JoinGroup: 11,
  Heartbeat: 12,
  LeaveGroup: 13,
  SyncGroup: 14,
  DescribeGroups: 15,
  ApiVersions: 18,
  CreateTopics: 19,
  OffsetForLeaderEpoch: 23,
  DescribeConfigs: 32,
  DeleteGroups: 42,
  OffsetDelete: 47,
} as const

type Versions = readonly [min: number, max: number]

interface Codec {
  readonly request: (fields: object) => WireRequest
  readonly decode: (payload: Buffer) => unknown
}

/** `require` would resolve the path again for every heartbeat. */
const codecs = new Map<string, Codec>()

function codecOf(apiName: ApiName, version: number): Codec {
  const folder = `kafkajs/src/protocol/requests/${apiName.replace(/^./, (first) => first.toLowerCase())}/v${version}`
  const codec = codecs.get(folder) ?? {
    request: require(`${folder}/request.js`) as Codec['request'],
    decode: (require(`${folder}/response.js`) as Codec).decode,
  }
  codecs.set(folder, codec)
  return codec
}

/** A call that kafkajs can encode and decode. */
export function kafkaJsCall<Reply>(apiName: ApiName, [minVersion, maxVersion]: Versions, fields: object): Call<Reply> {
  const inVersion = (version: number): Exchange<Reply> => {
    const { request, decode } = codecOf(apiName, version)
    return { encode: request(fields).encode, decode: decode as Exchange<Reply>['decode'] }
  }
  return { apiName, minVersion, maxVersion, inVersion }
}

/** A call that we encode and decode ourselves. */
export function ownCall<Reply>(
  apiName: ApiName,
  [minVersion, maxVersion]: Versions,
  write: (version: number) => WireWriter,
  read: (payload: Buffer, version: number) => Reply,
): Call<Reply> {
  const inVersion = (version: number): Exchange<Reply> => ({
    encode() {
      const body = write(version).finish()
      return Promise.resolve(new Encoder(body.length + 1).writeBuffer(body))
    },
    decode: (payload) => read(payload, version),
  })
  return { apiName, minVersion, maxVersion, inVersion }
}
