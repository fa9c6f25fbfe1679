// The topics are written by a real Debezium, from a real source, the first time that they are needed.
import { buffer } from 'node:stream/consumers'
import { to as copyTo } from 'pg-copy-streams'
import { ConnectApi } from '../../services/connect-api.ts'
import { dropDatabase, execute, withConnection } from '../../services/database.ts'
import { startServer } from '../../services/server.ts'
import connect from '../../services/servers/connect.ts'
import { Hopeless, until } from '../../services/wait.ts'
import { bankConfigs } from '../bank-course.ts'
import type { Lab } from '../lab.ts'
import { newDatabase, postgresCourse, type Database, type Statement } from '../postgres-course.ts'
import { streamPrefix, type Stream } from '../stream.ts'
import { shop, shopSchema, shopTables, type Shop } from '../streams/shop.ts'
import { countRecords } from '../topics.ts'
import { defineWorkload } from '../workload.ts'

const captureMs = 30 * 60_000

async function withSource<T>(lab: Lab, work: (source: Database) => Promise<T>): Promise<T> {
  const fullImages = shopTables.map((table) => `ALTER TABLE ${table} REPLICA IDENTITY FULL`)
  const source = await newDatabase(lab, [shopSchema, ...fullImages])
  const result = await work(source)
  await until(() => dropDatabase(lab.postgres, source.name).then(() => true), 'the source to let go of its slot')
  return result
}

function finalRows(source: Database, { sql }: Shop): Promise<Statement[]> {
  return withConnection(source.url, async (client) => {
    await client.query(sql)
    const copies: Statement[] = []
    for (const table of shopTables)
      copies.push({ table, rows: await buffer(client.query(copyTo(`COPY ${table} TO STDOUT`))) })
    return copies
  })
}

/** Debezium has its defaults, but for the transaction metadata and a decoder that Postgres comes with. */
async function capture(lab: Lab, source: Database, plan: Shop, { prefix, topics }: Stream): Promise<number> {
  const java = await startServer('connect', connect, { bootstrap: lab.bootstrap, jvmFlags: ['-Xmx1g'] })
  const api = new ConnectApi(java.address.url)
  const unlessFailed = (condition: () => Promise<boolean>) => async (): Promise<boolean> => {
    const failure = await api.failure(prefix)
    if (failure) throw new Hopeless(failure)
    return condition()
  }
  try {
    await api.create(prefix, {
      'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
      'database.hostname': source.host,
      'database.port': source.port,
      'database.user': source.user,
      'database.dbname': source.name,
      'topic.prefix': prefix,
      'plugin.name': 'pgoutput',
      'provide.transaction.metadata': true,
    })
    const streaming = `SELECT FROM pg_replication_slots WHERE database = current_database() AND active
      AND active_pid IN (SELECT pid FROM pg_stat_replication WHERE state = 'streaming')`
    const isStreaming = (): Promise<boolean> =>
      withConnection(source.url, async (client) => (await client.query(streaming)).rowCount === 1)
    await until(unlessFailed(isStreaming), 'Debezium to stream')
    await execute(source.url, plan.sql)
    // A tombstone follows each delete, and each transaction has a BEGIN and an END.
    const records = plan.changes + plan.deletes + 2 * plan.transactions
    const isWritten = async (): Promise<boolean> => (await countRecords(lab.admin, Object.keys(topics))) >= records
    await until(unlessFailed(isWritten), { what: `${records} records`, timeoutMs: captureMs, intervalMs: 1000 })
    return records
  } finally {
    await java.close()
  }
}

export default defineWorkload({
  description: 'From a real Debezium: wide rows of many types, deletes and full old rows',
  async prepare(lab, scale) {
    const plan = shop(scale)
    const prefix = streamPrefix('shop', plan.transactions)
    const stream: Stream = {
      prefix,
      topics: {
        ...Object.fromEntries(shopTables.map((table) => [`${prefix}.public.${table}`, 4])),
        [`${prefix}.transaction`]: 1,
      },
      changes: plan.changes,
      records: () => [],
      produce: () => withSource(lab, (source) => capture(lab, source, plan, stream)),
    }
    return postgresCourse(lab, {
      stream,
      setup: [shopSchema],
      floor: [await withSource(lab, (source) => finalRows(source, plan))],
      tables: shopTables,
      completion: plan.completion,
      configs(database) {
        const { penstock, peer } = bankConfigs(database, prefix, 'separate')
        // With UNNEST the peer fails on uuid, jsonb and date columns.
        const url = `${String(peer['connection.url'])}?reWriteBatchedInserts=true`
        return { penstock, peer: { ...peer, 'connection.url': url, 'dialect.postgres.unnest.insert.enabled': false } }
      },
    })
  },
})
