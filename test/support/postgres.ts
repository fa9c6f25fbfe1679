import pg from 'pg'
import type { Test } from 'tap'
import { createDatabase, databaseUrl, dropDatabase } from '../../dev/services/database.ts'
import type { PostgresAddress } from '../../dev/services/servers/postgres.ts'
import { uniqueName } from './kafka.ts'
import { sharedPostgres } from './services.ts'

export interface TestDatabase extends PostgresAddress {
  name: string
  /** The URL of this database when reached on another port, such as a proxy's. */
  urlVia(port: number): string
  /** Runs SQL on any connection and returns the rows. Without parameters it may be several statements. */
  query<Row = pg.QueryResultRow>(sql: string, parameters?: unknown[]): Promise<Row[]>
  /** The first column of the first row. */
  value<Value = unknown>(sql: string, parameters?: unknown[]): Promise<Value>
  /** A connection of the caller's own, for transactions and locks. It is closed when the test ends. */
  connect(): Promise<pg.Client>
}

/** An empty database on the shared Postgres, or on another, which is dropped when the test ends. */
export async function freshDatabase(t: Test, server = sharedPostgres()): Promise<TestDatabase> {
  const name = uniqueName('db')
  const url = await createDatabase(server, name)

  // Tests cut connections on purpose; a query on a broken one still fails.
  const ignore = () => undefined
  const pool = new pg.Pool({ connectionString: url, max: 4 }).on('error', ignore)
  const clients: pg.Client[] = []
  t.teardown(async () => {
    await Promise.all([pool, ...clients].map((connection) => connection.end()))
    // A private server may be gone by now, and its data with it.
    await dropDatabase(server, name).catch(ignore)
  })

  const query = async (sql: string, parameters?: unknown[]) => [await pool.query(sql, parameters)].flat().at(-1)!.rows
  return {
    ...server,
    name,
    url,
    urlVia: (port) => databaseUrl({ ...server, port }, name),
    query,
    value: async (sql, parameters) => Object.values((await query(sql, parameters))[0] ?? {})[0] as never,
    async connect() {
      const client = new pg.Client(url).on('error', ignore)
      await client.connect()
      clients.push(client)
      return client
    },
  }
}
