// What a worker costs apart from moving rows: starting, idling, failing over, and answering REST under load.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import kafkajs, { type Producer } from 'kafkajs'
import type { Overview } from '../../api/overview.ts'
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
import { percentileCells, percentileHeadings } from './percentiles.ts'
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
const maxRestarts = 3
/** Long enough for a runtime to finish compiling after its start. */
const settlingMs = 10_000
/** Long enough that one garbage collection does not decide the figure. */
const watchingMs = 60_000
/** A worker gives the same lag again for half a second. */
const freshLagMs = 600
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

async function sendOneRow({ name, database, producer }: Site): Promise<void> {
  const id = randomUUID()
  await producer.send({ topic: name, messages: [{ value: JSON.stringify({ schema, payload: { id } }) }] })
  await withConnection(database.url, async (reader) => {
    const hasArrived = async (): Promise<boolean> =>
      (await reader.query(`SELECT FROM ${name} WHERE id = $1`, [id])).rows.length > 0
    await until(hasArrived, { what: 'a row', timeoutMs: patienceMs, intervalMs: 20 })
  })
}

const seconds = (milliseconds: number | undefined): string => figure((milliseconds ?? NaN) / 1000, 2, ' s')

/** The share of a core that it takes once it has settled. */
async function idleShare({ pid }: Daemon, settleMs: number, { scale }: Settings): Promise<string> {
  const watchMs = Math.max(2000, watchingMs * Math.min(scale, 1))
  await sleep(settleMs)
  const before = cpuSeconds(pid)
  await sleep(watchMs)
  return figure((100_000 * (cpuSeconds(pid) - before)) / watchMs, 1, '%')
}

async function measureRestartAndIdle({ daemon }: Member, { figures }: Site, settings: Settings): Promise<void> {
  const starts: number[] = []
  while (starts.length < Math.min(settings.rounds, maxRestarts)) {
    await daemon.stop()
    starts.push(await millisecondsOf(() => daemon.start()))
  }
  figures.set('From a later start to healthy, median', seconds(starts.sort((a, b) => a - b)[(starts.length - 1) >> 1]))
  figures.set('Share of a core with no connector', await idleShare(daemon, settlingMs, settings))
  figures.set('Memory with no connector', figure(peakMegabytes(daemon.pid), 0, ' MB'))
}

/** Leaves one of the members running. */
async function measureFailover(members: readonly Member[], site: Site): Promise<void> {
  const { name, figures } = site
  const { api } = members[0] as Member
  const firstRowMs = await millisecondsOf(() => Promise.all([api.create(name, configFor(site)), sendOneRow(site)]))
  figures.set('From creating a connector to its first row', seconds(firstRowMs))
  for (const [fault, signal] of Object.entries(faults)) {
    for (const { daemon } of members) if (daemon.pid === undefined) await daemon.start()
    await sendOneRow(site)
    const { daemon } = await until(async () => {
      const [task] = (await api.status(name)).tasks
      return task?.state === 'RUNNING' && members.find((member) => member.api.url.endsWith(task.worker_id))
    }, "the task's worker")
    const gapMs = await millisecondsOf(async () => {
      // A worker that drains may still write rows, so the one that counts is sent when it has gone.
      if (signal === 'SIGTERM') await daemon.stop()
      else daemon.signal(signal)
      await sendOneRow(site)
    })
    figures.set(`From ${fault} to rows flowing again`, seconds(gapMs))
    await daemon.kill()
  }
}

/** Each new connector copies the few rows of the failover, so it holds all that a working one does. */
async function measureRest({ api, daemon }: Member, site: Site, settings: Settings): Promise<string> {
  const count = Math.max(2, Math.ceil(200 * Math.min(settings.scale, 1)))
  const creations: number[] = []
  for (let index = 1; index < count; index++) {
    creations.push(await millisecondsOf(() => api.create(`${site.name}_${index}`, configFor(site))))
  }
  const overview = (): Promise<Overview> => api.call('GET', '/overview')
  const haveCaughtUp = async (): Promise<boolean> =>
    (await overview()).connectors.every(({ progress }) => progress.lag?.records === 0)
  await until(haveCaughtUp, { what: 'every connector to catch up', intervalMs: 1000 })

  const sample = async (times: number, pauseMs: number, ask: () => Promise<unknown>): Promise<string[]> => {
    const samples: number[] = []
    while (samples.length < times) samples.push(await sleep(pauseMs).then(() => millisecondsOf(ask)))
    return percentileCells(samples)
  }
  const get = (path: string) => () => api.call('GET', path)
  const rows = [
    ['Create a connector', ...percentileCells(creations)],
    ['One status', ...(await sample(count, 0, get(`/connectors/${site.name}/status`)))],
    ['Every status', ...(await sample(count, 0, get('/connectors?expand=status')))],
    ['`/metrics`, with every lag', ...(await sample(5, freshLagMs, get('/metrics')))],
    ['Every progress, as the console asks', ...(await sample(5, freshLagMs, overview))],
  ]
  site.figures.set(`Share of a core with ${count} idle connectors`, await idleShare(daemon, 0, settings))
  site.figures.set(`Memory with ${count} connectors`, figure(peakMegabytes(daemon.pid), 0, ' MB'))
  return table(`The REST API of one Penstock worker that runs ${count} connectors:`, ['', ...percentileHeadings], rows)
}

/** Gives the table of REST replies for Penstock. The peer would take minutes over that. */
async function measure(lab: Lab, site: Site, settings: Settings): Promise<string[]> {
  const { contender, figures } = site
  const members: Member[] = []
  const addMember = async (): Promise<number> => members.push(await startMember(lab, site, settings))
  try {
    await step(`cluster, ${contender}: start and idle`, async () => {
      figures.set('From the first start to healthy, with topics to create', seconds(await millisecondsOf(addMember)))
      await measureRestartAndIdle(members[0] as Member, site, settings)
    })
    await step(`cluster, ${contender}: failover`, () => addMember().then(() => measureFailover(members, site)))
    if (contender === 'peer') return []
    const survivor = members.find(({ daemon }) => daemon.pid !== undefined) as Member
    return [await step(`cluster, ${contender}: REST`, () => measureRest(survivor, site, settings))]
  } finally {
    await Promise.all(members.map((member) => member.close()))
  }
}

/** Keeps a cold broker, and jars that have yet to be fetched, out of the first start. */
async function warmUp({ bootstrap }: Lab, { contenders }: Settings): Promise<void> {
  if (contenders.includes('peer')) await debeziumJdbcSink()
  const worker = new WorkerProcess({ bootstrap, port: await freePort() })
  await worker.start().finally(() => worker.close())
}

/** The figures of each contender, as Markdown tables. */
export async function measureCluster(lab: Lab, settings: Settings): Promise<string> {
  await warmUp(lab, settings)
  const producer = lab.kafka.producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner })
  await producer.connect()
  const columns: Record<WorkerName, Figures> = { penstock: new Map(), peer: new Map() }
  const restTables: string[] = []
  try {
    for (const contender of (['penstock', 'peer'] as const).filter((one) => settings.contenders.includes(one))) {
      const name = `cluster_${randomUUID().slice(0, 8)}`
      const database = await newDatabase(lab, [`CREATE TABLE ${name} (id text)`])
      await createTopics(lab.admin, { [name]: 1 })
      const site = { contender, name, database, producer, figures: columns[contender] }
      restTables.push(...(await measure(lab, site, settings).finally(() => dropDatabase(lab.postgres, database.name))))
    }
  } finally {
    await producer.disconnect()
  }
  const labels = new Set([...columns.penstock.keys(), ...columns.peer.keys()])
  const costs = table(
    'A cluster with default settings, but for `scheduled.rebalance.max.delay.ms=0` on the peer, which would otherwise wait five minutes more:',
    ['', 'Penstock', 'Peer'],
    [...labels].map((label) => [label, columns.penstock.get(label) ?? '-', columns.peer.get(label) ?? '-']),
  )
  return [costs, ...restTables].join('\n\n')
}
