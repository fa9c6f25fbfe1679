import { ConnectApi } from '../services/connect-api.ts'
import { createDatabase, execute, withConnection } from '../services/database.ts'
import { builtEntry, WorkerProcess } from '../services/penstock.ts'
import { freePort } from '../services/ports.ts'
import { step } from '../services/progress.ts'
import { run } from '../services/run.ts'
import { scratch } from '../services/scratch.ts'
import { startServer } from '../services/server.ts'
import connect from '../services/servers/connect.ts'
import kafka from '../services/servers/kafka.ts'
import postgres from '../services/servers/postgres.ts'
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
  /** Gives what `penstock verify` prints. It throws unless the copy is equal. */
  verify(): Promise<string>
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

  const java = await step('Starting Debezium in Java Connect', () => startServer('connect', connect, { bootstrap }))
  const debezium = new ConnectApi(java.address.url)
  const worker = new WorkerProcess({ bootstrap, port: await freePort() })
  await step('Starting Penstock', () => worker.start())

  const folder = scratch('demo')
  const penstock = (command: string, ...args: string[]): Promise<string> => {
    const words = [command, '--source', sourceUrl, '--copy', copyUrl, '--url', worker.url, ...args]
    console.log(`\n$ penstock ${words.join(' ')}`)
    return run(process.execPath, [builtEntry, ...words])
  }
  console.log(
    await penstock('setup', '--topic-prefix', 'bank', '--out', folder.path, '--apply', '--debezium', debezium.url),
  )

  const pipeline: Pipeline = {
    sourceUrl,
    copyUrl,
    bootstrap,
    worker,
    verify: () => penstock('verify', '--connector', 'bank-copy'),
    async until(condition, what) {
      await until(async () => {
        const failure = (await debezium.failure('bank-source')) ?? (await worker.failure('bank-copy'))
        if (failure) throw new Hopeless(failure)
        return condition()
      }, what)
    },
    async close() {
      await Promise.all([worker.close(), java.close()])
      await Promise.all([broker.close(), database.close()])
      await folder.remove()
    },
  }
  await step(`Copying the snapshot of ${accountCount} accounts`, () =>
    withConnection(copyUrl, (copy) =>
      pipeline.until(async () => (await copy.query('SELECT FROM accounts')).rowCount === accountCount, 'the snapshot'),
    ),
  )
  return pipeline
}
