import { ConnectApi, type ConnectorConfig } from '../services/connect-api.ts'
import { createDatabase, execute, withConnection } from '../services/database.ts'
import { WorkerProcess } from '../services/penstock.ts'
import { freePort } from '../services/ports.ts'
import { step } from '../services/progress.ts'
import { startServer } from '../services/server.ts'
import connect from '../services/servers/connect.ts'
import kafka from '../services/servers/kafka.ts'
import postgres, { type PostgresAddress } from '../services/servers/postgres.ts'
import { Hopeless, until } from '../services/wait.ts'
import { accountCount, openAccounts, schema } from './bank.ts'

/** Postgres, Debezium, Kafka, Penstock and a second database, joined end to end. */
export interface Pipeline {
  sourceUrl: string
  copyUrl: string
  bootstrap: string
  worker: WorkerProcess
  /** Waits until `condition` holds, or says which connector has failed. */
  until(condition: () => boolean | Promise<boolean>, what: string): Promise<void>
  close(): Promise<void>
}

/** Resolves once the source's accounts have reached the copy. */
export async function startPipeline(): Promise<Pipeline> {
  await postgres.install?.()
  await connect.install?.()
  const [broker, database] = await step('Starting Kafka and Postgres', () =>
    Promise.all([startServer('kafka', kafka), startServer('postgres', postgres)]),
  )
  const { bootstrap } = broker.address
  const sourceUrl = await createDatabase(database.address, 'source')
  const copyUrl = await createDatabase(database.address, 'copy')
  await execute(sourceUrl, `${schema}; ${openAccounts}`)
  await execute(copyUrl, schema)

  const java = await step('Starting Debezium in Java Connect', () => startServer('connect', connect, { bootstrap }))
  const debezium = new ConnectApi(java.address.url)
  await debezium.create('debezium', sourceConfig(database.address))

  const worker = new WorkerProcess({ bootstrap, port: await freePort() })
  await step('Starting Penstock', () => worker.start())
  const config = sinkConfig(copyUrl)
  console.log(`\nPOST ${worker.url}/connectors\n${JSON.stringify({ name: 'bank', config }, null, 2)}\n`)
  await worker.create('bank', config)

  const pipeline: Pipeline = {
    sourceUrl,
    copyUrl,
    bootstrap,
    worker,
    async until(condition, what) {
      await until(async () => {
        const failure = (await debezium.failure('debezium')) ?? (await worker.failure('bank'))
        if (failure) throw new Hopeless(failure)
        return condition()
      }, what)
    },
    async close() {
      await Promise.all([worker.close(), java.close()])
      await Promise.all([broker.close(), database.close()])
    },
  }
  await step(`Copying the snapshot of ${accountCount} accounts`, () =>
    withConnection(copyUrl, (copy) =>
      pipeline.until(async () => (await copy.query('SELECT FROM accounts')).rowCount === accountCount, 'the snapshot'),
    ),
  )
  return pipeline
}

export function sinkConfig(copyUrl: string): ConnectorConfig {
  return {
    'connector.class': 'PostgresSink',
    'connection.url': copyUrl,
    'topics.regex': 'bank\\.public\\..*',
    'transaction.topic': 'bank.transaction',
  }
}

export function sourceConfig({ host, port, user }: PostgresAddress): ConnectorConfig {
  return {
    'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
    'plugin.name': 'pgoutput',
    'database.hostname': host,
    'database.port': port,
    'database.user': user,
    'database.password': 'unused',
    'database.dbname': 'source',
    'topic.prefix': 'bank',
    'provide.transaction.metadata': true,
    'poll.interval.ms': 20,
    // Each table is spread over three partitions. The transaction topic has one, which gives the commit order.
    'topic.creation.default.replication.factor': 1,
    'topic.creation.default.partitions': 3,
    'topic.creation.groups': 'ordered',
    'topic.creation.ordered.include': 'bank\\.transaction',
    'topic.creation.ordered.partitions': 1,
  }
}
