import { randomUUID } from 'node:crypto'
import { Readable } from 'node:stream'
import { pipeline } from 'node:stream/promises'
import pg from 'pg'
import { from as copyFrom } from 'pg-copy-streams'
import type { ConnectorConfig } from '../services/connect-api.ts'
import { createDatabase, dropDatabase, fingerprint, withConnection } from '../services/database.ts'
import type { PostgresAddress } from '../services/servers/postgres.ts'
import type { Lab } from './lab.ts'
import type { Stream } from './stream.ts'
import type { Course, Target } from './workload.ts'

/** SQL, or rows in COPY's text format for a table. */
export type Statement = string | { table: string; rows: Buffer }

export interface PostgresCourse {
  stream: Stream
  /** Bring an empty database to the state in which a run starts. */
  setup: readonly Statement[]
  /** Take it from there to the final state as fast as can be, on one connection each. They define what is correct. */
  floor: readonly (readonly Statement[])[]
  /** The tables to check. */
  tables: readonly string[]
  /** A query that gives a row once the last record of every partition has been applied. */
  completion: string
  configs(database: Database): Target['configs']
}

export interface Database extends PostgresAddress {
  name: string
}

/** None of the values may need escaping. */
export function copyRows(table: string, rows: Iterable<Readonly<Record<string, unknown>>>): Statement {
  return { table, rows: Buffer.from(Array.from(rows, (row) => `${Object.values(row).join('\t')}\n`).join('')) }
}

export function* batches<T>(items: Iterable<T>, size: number): Generator<T[]> {
  let batch: T[] = []
  for (const item of items) {
    if (batch.push(item) < size) continue
    yield batch
    batch = []
  }
  if (batch.length > 0) yield batch
}

/** Debezium's JDBC sink, with the tuning that made it fastest. */
export function peerConfig({ host, port, name, user }: Database, batchSize: number): ConnectorConfig {
  return {
    'connector.class': 'io.debezium.connector.jdbc.JdbcSinkConnector',
    'connection.url': `jdbc:postgresql://${host}:${port}/${name}`,
    'connection.username': user,
    'connection.password': 'unused',
    'tasks.max': 4,
    'dialect.postgres.unnest.insert.enabled': true,
    'batch.size': batchSize,
    'consumer.override.max.poll.records': batchSize,
    'consumer.override.max.partition.fetch.bytes': 4 << 20,
  }
}

export async function postgresCourse(lab: Lab, course: PostgresCourse): Promise<Course> {
  const runFloor = async (url: string): Promise<void> => {
    await Promise.all(course.floor.map((statements) => perform(url, statements)))
  }
  const fingerprints = (url: string): Promise<string> =>
    withConnection(url, async (client) => {
      const lines = []
      for (const table of course.tables) {
        const { rows } = await client.query<{ row: string }>(`SELECT t::text AS row FROM ${table} t ORDER BY t LIMIT 1`)
        lines.push(`${table}: ${await fingerprint(client, table)}, the first being ${rows[0]?.row ?? 'missing'}`)
      }
      return lines.join('\n')
    })

  const reference = await newDatabase(lab, course.setup)
  await runFloor(reference.url)
  const expected = await fingerprints(reference.url)
  await dropDatabase(lab.postgres, reference.name)

  return {
    stream: course.stream,
    async newTarget() {
      const database = await newDatabase(lab, course.setup)
      const reader = new pg.Client(database.url)
      await reader.connect()
      return {
        configs: course.configs(database),
        floor: () => runFloor(database.url),
        isComplete: async () => (await reader.query({ name: 'completion', text: course.completion })).rows.length > 0,
        async verify() {
          const actual = await fingerprints(database.url)
          if (actual !== expected) throw new Error(`The target holds\n${actual}\nbut should hold\n${expected}`)
        },
        async close() {
          await reader.end()
          await dropDatabase(lab.postgres, database.name)
        },
      }
    },
  }
}

/** A database after `setup`, with no work left for Postgres to do in the background. */
export async function newDatabase({ postgres }: Lab, setup: readonly Statement[]): Promise<Database> {
  const name = `target_${randomUUID().slice(0, 8)}`
  const url = await createDatabase(postgres, name)
  await perform(url, [...setup, 'CHECKPOINT'])
  return { ...postgres, name, url }
}

function perform(url: string, statements: readonly Statement[]): Promise<void> {
  return withConnection(url, async (client) => {
    for (const statement of statements) {
      if (typeof statement === 'string') await client.query(statement)
      else await pipeline(Readable.from(statement.rows), client.query(copyFrom(`COPY ${statement.table} FROM STDIN`)))
    }
  })
}
