import pg from 'pg'
import { sinkConfig } from '../configs.ts'
import { createDatabase, databaseUrl, execute, withConnection } from '../../services/database.ts'
import { openProxy, type TcpProxy } from '../../services/proxy.ts'
import { startServer } from '../../services/server.ts'
import postgres from '../../services/servers/postgres.ts'
import { keyedTables } from '../schema.ts'
import { keyedTopics, type Copy, type Row, type Target } from './target.ts'

export interface PostgresTarget extends Target {
  readonly proxy: TcpProxy
  /** The database that gets whole transactions. */
  readonly wholeUrl: string
  /** The copy of whole transactions whose `topics` change. */
  readonly shifting: Copy
  /** One with no rows, for a connector that reads the whole run afterwards. */
  readonly auditUrl: string
}

export function postgresRows(url: string, table: string): Promise<Row[]> {
  return withConnection(url, async (client) => (await client.query<Row>(`TABLE ${pg.escapeIdentifier(table)}`)).rows)
}

/** The `topics` of a connector that copies these tables. */
export const topicsOf = (tables: readonly string[]): string => tables.map((table) => `bank.public.${table}`).join()

/**
 * Three copies: one of whole transactions in the source's dumped schema, one that several tasks write row by row, and
 * one whose tables come and go.
 */
export async function startPostgres(dump: string): Promise<PostgresTarget> {
  const server = await startServer('postgres', postgres)
  const proxy = await openProxy(server.address.port)
  const viaProxy = (database: string): string => databaseUrl({ ...server.address, port: proxy.port }, database)
  const wholeUrl = await createDatabase(server.address, 'whole')
  const plainUrl = await createDatabase(server.address, 'plain')
  const shiftingUrl = await createDatabase(server.address, 'shifting')
  const auditUrl = await createDatabase(server.address, 'audit')
  for (const url of [wholeUrl, auditUrl]) await execute(url, dump)
  const tables = [...keyedTables, 'journal']
  const shifting = {
    connector: 'postgres-shifting',
    config: sinkConfig(viaProxy('shifting'), { topics: topicsOf(tables) }),
    tables,
    rows: postgresRows.bind(null, shiftingUrl),
  }
  const plain = { 'connector.class': 'PostgresSink', 'connection.url': viaProxy('plain'), ...keyedTopics }
  const copies = [
    { connector: 'postgres-whole', config: sinkConfig(viaProxy('whole')), rows: postgresRows.bind(null, wholeUrl) },
    { connector: 'postgres-plain', config: plain, rows: postgresRows.bind(null, plainUrl) },
    shifting,
  ]
  return { name: 'Postgres', server, proxy, wholeUrl, auditUrl, shifting, copies }
}
