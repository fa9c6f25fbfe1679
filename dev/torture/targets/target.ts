import type { ConnectorConfig } from '../../services/connect-api.ts'
import type { TcpProxy } from '../../services/proxy.ts'
import type { Server } from '../../services/server.ts'
import { keyedTables } from '../schema.ts'

export type Row = Readonly<Record<string, unknown>>

/** A connector, and a way to read what it has written that goes round the worker and the proxy. */
export interface Copy {
  readonly connector: string
  readonly config: ConnectorConfig
  /** Those that are compared with the source's. The keyed ones unless given. */
  readonly tables?: readonly string[]
  rows(table: string): Promise<Row[]>
}

/** A server that a sink writes to. */
export interface Target {
  readonly name: string
  readonly server: Server
  /** What the workers reach it through. */
  readonly proxy?: TcpProxy
  /** Set for a server that keeps what it has acknowledged only if it is stopped in order. */
  readonly needsOrderlyStop?: boolean
  readonly copies: readonly Copy[]
}

export const keyedTopics = { 'topics.regex': `bank\\.public\\.(${keyedTables.join('|')})` }
