// The parts of kafkajs that we build on. They are below its public API and untyped, so its version is pinned.
import { createRequire } from 'node:module'
import type { Socket } from 'node:net'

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
  errorCodes: readonly { type: string; code: number; retriable: boolean; message: string }[]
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

/** A request, and how to read its reply. Error codes stay in the reply, for the caller to judge. */
export interface Call<Reply> {
  readonly request: WireRequest
  readonly decode: (payload: Buffer) => Reply | Promise<Reply>
}

/** A call that kafkajs can encode and decode, by its folder, such as `joinGroup/v5`. */
export function kafkaJsCall<Reply>(folder: string, fields: object): Call<Reply> {
  const encode = require(`kafkajs/src/protocol/requests/${folder}/request.js`) as (fields: object) => WireRequest
  const { decode } = require(`kafkajs/src/protocol/requests/${folder}/response.js`) as Pick<Call<Reply>, 'decode'>
  return { request: encode(fields), decode }
}

/** A request that we encoded ourselves. */
export function rawRequest(apiName: string, apiKey: number, apiVersion: number, body: Buffer): WireRequest {
  return { apiName, apiKey, apiVersion, encode: () => Promise.resolve(new Encoder(body.length + 1).writeBuffer(body)) }
}
