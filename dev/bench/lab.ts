import { join } from 'node:path'
import kafkajs, { type Admin, type Kafka } from 'kafkajs'
import { cacheRoot } from '../services/cache.ts'
import { step } from '../services/progress.ts'
import { loadServer, startServer, type Server } from '../services/server.ts'
import kafka from '../services/servers/kafka.ts'
import postgres, { type PostgresAddress } from '../services/servers/postgres.ts'
import { cachedTopicPrefix } from './stream.ts'
import { deleteTopics } from './topics.ts'

/** The servers of one run of the benchmark. */
export interface Lab {
  bootstrap: string
  kafka: Kafka
  admin: Admin
  postgres: PostgresAddress
  /** The address of any other server in dev/services/servers, which is started when first asked for. */
  server(name: string): Promise<unknown>
  close(): Promise<void>
}

export async function openLab(): Promise<Lab> {
  await kafka.install?.()
  await postgres.install?.()
  const [broker, database] = await step('Starting Kafka and Postgres', () =>
    Promise.all([
      startServer('kafka', kafka, { jvmFlags: [], dataFolder: join(cacheRoot(), 'bench-topics') }),
      startServer('postgres', postgres, { settings: { shared_buffers: '1GB', max_wal_size: '16GB' } }),
    ]),
  )
  const { bootstrap } = broker.address
  const client = new kafkajs.Kafka({
    brokers: [bootstrap],
    logLevel: kafkajs.logLevel.NOTHING,
    connectionTimeout: 30_000,
    retry: { retries: 20, maxRetryTime: 2000 },
  })
  const admin = client.admin()
  await admin.connect()
  const isLeftOver = (topic: string): boolean => !topic.startsWith(cachedTopicPrefix) && !topic.startsWith('__')
  await deleteTopics(admin, (await admin.listTopics()).filter(isLeftOver))

  const others = new Map<string, Server>()
  return {
    bootstrap,
    kafka: client,
    admin,
    postgres: database.address,
    async server(name) {
      const start = async (): Promise<Server> => startServer(name, await loadServer(name))
      const server = others.get(name) ?? (await step(`Starting ${name}`, start))
      others.set(name, server)
      return server.address
    },
    async close() {
      await admin.disconnect()
      // After an orderly stop the broker need not check the cached topics at its next start.
      await broker.stop()
      await Promise.all([broker, database, ...others.values()].map((server) => server.close()))
    },
  }
}
