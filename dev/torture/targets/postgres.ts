import pg from 'pg'
import { sinkConfig } from '../configs.ts'
import { createDatabase, databaseUrl, execute, withConnection } from '../../services/database.ts'
import { openProxy, type TcpProxy } from '../../services/proxy.ts'
import { startServer } from '../../services/server.ts'
import postgres from '../../services/servers/postgres.ts'
import { schema } from '../source.ts'
import { keyedTopics, type Row, type Target } from './target.ts'

export interface PostgresTarget extends Target {
  readonly proxy: TcpProxy
  /** The database that gets whole transactions. */
  readonly wholeUrl: string
  /** An empty one, for a connector that reads the whole run afterwards. */
  readonly auditUrl: string
}

export function postgresRows(url: string, table: string): Promise<Row[]> {
  return withConnection(url, async (client) => (await client.query<Row>(`TABLE ${pg.escapeIdentifier(table)}`)).rows)
}

/** Two copies: one of whole transactions, with the source's foreign keys, and one that several tasks write row by row. */
export async function startPostgres(): Promise<PostgresTarget> {
  const server = await startServer('postgres', postgres)
  const proxy = await openProxy(server.address.port)
  const viaProxy = (database: string): string => databaseUrl({ ...server.address, port: proxy.port }, database)
  const wholeUrl = await createDatabase(server.address, 'whole')
  const plainUrl = await createDatabase(server.address, 'plain')
  await execute(wholeUrl, schema)
  const plain = { 'connector.class': 'PostgresSink', 'connection.url': viaProxy('plain'), ...keyedTopics }
  const copies = [
    { connector: 'postgres-whole', config: sinkConfig(viaProxy('whole')), rows: postgresRows.bind(null, wholeUrl) },
    { connector: 'postgres-plain', config: plain, rows: postgresRows.bind(null, plainUrl) },
  ]
  return { name: 'Postgres', server, proxy, wholeUrl, auditUrl: await createDatabase(server.address, 'audit'), copies }
}
