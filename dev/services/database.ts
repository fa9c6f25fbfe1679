import pg from 'pg'
import type { PostgresAddress } from './servers/postgres.ts'

export function databaseUrl({ user, host, port }: PostgresAddress, database: string): string {
  return `postgres://${user}@${host}:${port}/${database}`
}

/** Runs `work` on a connection of its own. */
export async function withConnection<T>(url: string, work: (client: pg.Client) => Promise<T>): Promise<T> {
  const client = new pg.Client(url)
  await client.connect()
  try {
    return await work(client)
  } finally {
    await client.end()
  }
}

export async function execute(url: string, sql: string): Promise<void> {
  await withConnection(url, (client) => client.query(sql))
}

/** Creates an empty database and returns its URL. */
export async function createDatabase(server: PostgresAddress, name: string): Promise<string> {
  await execute(server.url, `CREATE DATABASE ${pg.escapeIdentifier(name)} TEMPLATE template0`)
  return databaseUrl(server, name)
}

export function dropDatabase(server: PostgresAddress, name: string): Promise<void> {
  return execute(server.url, `DROP DATABASE ${pg.escapeIdentifier(name)} WITH (FORCE)`)
}

/** A table's row count and a digest of its rows, whatever their order. Equal tables have equal fingerprints. */
export async function fingerprint(client: pg.Client | pg.Pool, table: string): Promise<string> {
  const { rows } = await client.query<{ count: string; digest: string | null }>(
    `SELECT count(*), sum(hashtextextended(whole_row::text, 0)) AS digest FROM ${pg.escapeIdentifier(table)} whole_row`,
  )
  return `${rows[0]?.count ?? 0} rows, digest ${rows[0]?.digest ?? 'none'}`
}
