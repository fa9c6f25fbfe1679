// What a worker costs apart from moving rows: starting, idling, failing over, and answering REST under load.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import kafkajs, { type Producer } from 'kafkajs'
import { ConnectApi, type ConnectorConfig } from '../services/connect-api.ts'
import type { Daemon } from '../services/daemon.ts'
import { dropDatabase, withConnection } from '../services/database.ts'
import { WorkerProcess } from '../services/penstock.ts'
import { freePort } from '../services/ports.ts'
import { step } from '../services/progress.ts'
import { startServer } from '../services/server.ts'
import connect, { debeziumJdbcSink } from '../services/servers/connect.ts'
import { until } from '../services/wait.ts'
import type { WorkerName } from './contenders.ts'
import type { Lab } from './lab.ts'
import { newDatabase, peerConfig, type Database } from './postgres-course.ts'
import type { Settings } from './settings.ts'
import { figure } from './standings.ts'
import { table } from './tables.ts'
import { createTopics } from './topics.ts'
import { cpuSeconds, peakMegabytes } from './usage.ts'

/** Figures with their units, by what they measure. */
type Figures = Map<string, string>

interface Member {
  api: ConnectApi
  daemon: Daemon
  close(): Promise<void>
}

interface Site {
  contender: WorkerName
  /** Names the group, the topic, the table and the connector. */
  name: string
  database: Database
  producer: Producer
  figures: Figures
}

const faults = { SIGTERM: 'SIGTERM', SIGKILL: 'SIGKILL', 'a freeze': 'SIGSTOP' } as const
const patienceMs = 600_000
const schema = { type: 'struct', fields: [{ field: 'id', type: 'string' }] }

async function startMember({ bootstrap }: Lab, { contender, name }: Site, settings: Settings): Promise<Member> {
  if (contender === 'penstock') {
    const properties = settings.workerProperties
    const worker = new WorkerProcess({ bootstrap, port: await freePort(), groupId: name, properties })
    await worker.start()
    return { api: worker, daemon: worker.daemon, close: () => worker.close() }
  }
  const server = await startServer('connect', connect, {
    bootstrap,
    groupId: name,
    plugins: [await debeziumJdbcSink()],
    jvmFlags: ['-Xmx2g'],
    properties: { 'scheduled.rebalance.max.delay.ms': 0 },
  })
  return { api: new ConnectApi(server.address.url), daemon: server.daemons[0] as Daemon, close: () => server.close() }
}

function configFor({ contender, name, database }: Site): ConnectorConfig {
  if (contender === 'penstock')
    return { 'connector.class': 'PostgresSink', 'connection.url': database.url, topics: name }
  const plain = { 'insert.mode': 'insert', 'primary.key.mode': 'none', 'tasks.max': 1, 'connection.pool.min_size': 1 }
  return { ...peerConfig(database, 500), ...plain, topics: name }
}

async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now()
  await work()
  return performance.now() - start
}

const quantile = (samples: readonly number[], share: number): number | undefined =>
  samples.toSorted((a, b) => a - b)[Math.ceil(share * samples.length) - 1]

async function sendOneRow({ name, database, producer }: Site): Promise<void> {
  const id = randomUUID()
  await producer.send({ topic: name, messages: [{ value: JSON.stringify({ schema, payload: { id } }) }] })
  await withConnection(database.url, async (reader) => {
    const hasArrived = async (): Promise<boolean> =>
      (await reader.query(`SELECT FROM ${name} WHERE id = $1`, [id])).rows.length > 0
    await until(hasArrived, { what: 'a row', timeoutMs: patienceMs, intervalMs: 20 })
  })
}

async function measureStartAndIdle({ daemon }: Member, { figures }: Site, { rounds, scale }: Settings): Promise<void> {
  const starts: number[] = []
  for (let round = 0; round < rounds; round++) {
    await daemon.stop()
    starts.push(await millisecondsOf(() => daemon.start()))
  }
  figures.set('From start to healthy, median', figure((quantile(starts, 0.5) ?? NaN) / 1000, 1, ' s'))
  const idleMs = Math.max(3000, 20_000 * Math.min(scale, 1))
  await sleep(idleMs)
  const before = cpuSeconds(daemon.pid)
  await sleep(idleMs)
  figures.set('Memory with no connector', figure(peakMegabytes(daemon.pid), 0, ' MB'))
  figures.set('Share of a core when idle', figure((100_000 * (cpuSeconds(daemon.pid) - before)) / idleMs, 1, '%'))
}

async function measureFailover(members: readonly [Member, Member], site: Site): Promise<void> {
  const [{ api }] = members
  await api.create(site.name, configFor(site))
  for (const [fault, signal] of Object.entries(faults)) {
    await sendOneRow(site)
    const { daemon } = await until(async () => {
      const [task] = (await api.status(site.name)).tasks
      return task?.state === 'RUNNING' && members.find((member) => member.api.url.endsWith(task.worker_id))
    }, "the task's worker")
    const gapMs = await millisecondsOf(async () => {
      // A worker that drains may still write rows, so the one that counts is sent when it has gone.
      if (signal === 'SIGTERM') await daemon.stop()
      else daemon.signal(signal)
      await sendOneRow(site)
    })
    site.figures.set(`From ${fault} to rows flowing again`, figure(gapMs / 1000, 1, ' s'))
    await daemon.kill()
    await daemon.start()
  }
}

async function measureRest({ api, daemon }: Member, site: Site, { scale }: Settings): Promise<void> {
  const count = Math.max(2, Math.ceil(200 * Math.min(scale, 1)))
  const names = Array.from({ length: count - 1 }, (_, index) => `${site.name}_${index}`)
  const create = (name: string) => () => api.create(name, configFor(site)).then(() => true)
  const creations: number[] = []
  // Java refuses a request during a rebalance, and the caller's retries are part of the wait.
  for (const name of names) creations.push(await millisecondsOf(() => until(create(name), `creating ${name}`)))
  const areRunning = async (): Promise<boolean> =>
    (await Promise.all(names.map((name) => api.status(name)))).every(({ tasks }) => tasks[0]?.state === 'RUNNING')
  await until(areRunning, { what: 'every task', timeoutMs: patienceMs, intervalMs: 1000 })

  const report = (what: string, samples: readonly number[]): void => {
    const both = [0.5, 0.99].map((share) => figure(quantile(samples, share), 1)).join(' / ')
    site.figures.set(`${what}, median / 99th percentile`, `${both} ms`)
  }
  report(`Creating each of ${count} connectors`, creations)
  const reads = { 'One status': `/connectors/${site.name}/status`, 'Every status': '/connectors?expand=status' }
  for (const [what, path] of Object.entries(reads)) {
    const samples: number[] = []
    while (samples.length < count) samples.push(await millisecondsOf(() => api.call('GET', path)))
    report(`${what} with ${count} running`, samples)
  }
  site.figures.set(`Memory with ${count} running`, figure(peakMegabytes(daemon.pid), 0, ' MB'))
}

async function measure(lab: Lab, contender: WorkerName, producer: Producer, settings: Settings): Promise<Figures> {
  const name = `cluster_${randomUUID().slice(0, 8)}`
  const database = await newDatabase(lab, [`CREATE TABLE ${name} (id text)`])
  await createTopics(lab.admin, { [name]: 1 })
  const site: Site = { contender, name, database, producer, figures: new Map() }
  const first = await startMember(lab, site, settings)
  try {
    await step(`cluster, ${contender}: start and idle`, () => measureStartAndIdle(first, site, settings))
    const second = await startMember(lab, site, settings)
    await step(`cluster, ${contender}: failover`, async () => {
      await measureFailover([first, second], site)
      await second.daemon.stop()
    }).finally(() => second.close())
    await step(`cluster, ${contender}: REST`, () => measureRest(first, site, settings))
  } finally {
    await first.close()
    await dropDatabase(lab.postgres, database.name)
  }
  return site.figures
}

/** The figures of each contender, as a Markdown table. */
export async function measureCluster(lab: Lab, settings: Settings): Promise<string> {
  const producer = lab.kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner })
  await producer.connect()
  const columns: (Figures | undefined)[] = []
  try {
    for (const contender of ['penstock', 'peer'] as const) {
      const isIn = settings.contenders.includes(contender)
      columns.push(isIn ? await measure(lab, contender, producer, settings) : undefined)
    }
  } finally {
    await producer.disconnect()
  }
  const labels = [...(columns.find(Boolean)?.keys() ?? [])]
  return table(
    'A cluster with default settings, but for `scheduled.rebalance.max.delay.ms=0` on the peer, which would otherwise wait five minutes more:',
    ['', 'Penstock', 'Peer'],
    labels.map((label) => [label, ...columns.map((figures) => figures?.get(label) ?? '-')]),
  )
}
