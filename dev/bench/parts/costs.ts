// What awkward input costs the worker, beside an easy twin of it.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { ConnectorConfig } from '../../services/connect-api.ts'
import { dropDatabase, withConnection } from '../../services/database.ts'
import { step } from '../../services/progress.ts'
import { until } from '../../services/wait.ts'
import { bankConfigs } from '../bank-course.ts'
import { produceInBatches } from '../batch-producer.ts'
import { tuned, withWorkers, type Worker } from '../contenders.ts'
import type { Lab } from '../lab.ts'
import { newDatabase, type Database } from '../postgres-course.ts'
import { drain } from '../race.ts'
import type { Settings } from '../settings.ts'
import { figure } from '../standings.ts'
import { streamPrefix, type Stream, type WireRecord } from '../stream.ts'
import { column } from '../streams/bank.ts'
import { DebeziumWriter, type Change } from '../streams/debezium.ts'
import { seededRandom } from '../streams/random.ts'
import { table } from '../tables.ts'
import { countRecords, createTopics, provideStream } from '../topics.ts'
import { cpuSeconds, peakMegabytes } from '../usage.ts'

interface Cost {
  seconds: number
  megabytes: number
}

const fields = Array.from({ length: 30 }, (_, index) => `f${index}`)
const fieldsPerRecord = 10
const warmUpRecords = 5000
const spillMaxBytes = 32 << 20

export async function measureCosts(lab: Lab, settings: Settings): Promise<string> {
  const count = Math.ceil(30_000 * settings.scale)
  const warmUp = await plainRecords(lab, 'dense', warmUpRecords)
  const [dense, sparse] = [await plainRecords(lab, 'dense', count), await plainRecords(lab, 'sparse', count)]
  const costOf = (name: string, stream: Stream, isRefused = false): Promise<Cost> =>
    step(`costs, ${name}`, () =>
      onFreshWorker(lab, settings, async (worker, database) => {
        await load(lab, worker, database, warmUp, false, settings)
        return load(lab, worker, database, stream, isRefused, settings)
      }),
    )
  const rounds: Record<'twin' | 'sparse' | 'refused', Cost>[] = []
  for (let round = 1; round <= settings.rounds; round++) {
    rounds.push({
      twin: await costOf('the twin', dense),
      sparse: await costOf('sparse', sparse),
      refused: await costOf('refused', dense, true),
    })
  }
  const least = (name: keyof (typeof rounds)[0], of: keyof Cost): number =>
    Math.min(...rounds.map((round) => round[name][of]))
  const row = (label: string, name: keyof (typeof rounds)[0]): string[] => [
    label,
    figure(least(name, 'seconds'), 2, ' s'),
    figure(least(name, 'seconds') / least('twin', 'seconds'), 1),
    figure(least(name, 'megabytes'), 0, ' MB'),
    figure(least(name, 'megabytes') / least('twin', 'megabytes'), 2),
  ]
  const wait = await step('costs, a full spill folder', () => waitForSpillRoom(lab, settings))
  return [
    table(
      `The worker's CPU time and peak memory for ${figure(count)} JSON records with no schema, at their least over the rounds:`,
      ['Case', 'CPU', 'Times the twin', 'Peak memory', 'Times the twin'],
      [
        row(`The twin: the same ${fieldsPerRecord} fields in every record`, 'twin'),
        row(`Sparse: any ${fieldsPerRecord} of ${fields.length} fields`, 'sparse'),
        row('Every row refused by a constraint, and dead-lettered', 'refused'),
      ],
    ),
    `A task that waits for room in a full spill folder takes ${figure(wait, 2)} CPU seconds in 20.`,
  ].join('\n\n')
}

async function provided(
  lab: Lab,
  prefix: string,
  topic: string,
  changes: number,
  records: Stream['records'],
): Promise<Stream> {
  const stream: Stream = {
    prefix,
    topics: { [topic]: 1 },
    changes,
    records,
    produce: (report) => produceInBatches(lab, stream, report),
  }
  await provideStream(lab, stream)
  return stream
}

function plainRecords(lab: Lab, kind: 'dense' | 'sparse', count: number): Promise<Stream> {
  const topic = streamPrefix(kind, count)
  return provided(lab, topic, topic, count, function* (): Generator<WireRecord> {
    const random = seededRandom(1)
    for (let id = 1; id <= count; id++) {
      const own = [...fields]
      while (own.length > fieldsPerRecord) own.splice(kind === 'sparse' ? random(own.length) : -1, 1)
      const value = JSON.stringify({ id, ...Object.fromEntries(own.map((field) => [field, `v${random(100_000)}`])) })
      yield { topic, key: null, value, headers: [] }
    }
  })
}

async function onFreshWorker<T>(
  lab: Lab,
  settings: Settings,
  work: (worker: Worker, database: Database) => Promise<T>,
): Promise<T> {
  const database = await newDatabase(lab, [])
  const alone: Settings = { ...settings, contenders: ['penstock'] }
  const result = await withWorkers(lab, { name: 'costs' }, alone, ([worker]) => work(worker as Worker, database))
  await dropDatabase(lab.postgres, database.name)
  return result
}

/** From the connector's creation until each record has its row, or its dead letter. */
async function load(
  lab: Lab,
  worker: Worker,
  { url }: Database,
  stream: Stream,
  isRefused: boolean,
  settings: Settings,
): Promise<Cost> {
  const name = `costs_${randomUUID().slice(0, 8)}`
  await createTopics(lab.admin, { [name]: 1 })
  const config: ConnectorConfig = {
    'connector.class': 'PostgresSink',
    'connection.url': url,
    topics: stream.prefix,
    'table.name.format': name,
    'value.converter': 'JsonConverter',
    'value.converter.schemas.enable': false,
    'errors.tolerance': 'all',
    'errors.deadletterqueue.topic.name': name,
    'errors.deadletterqueue.context.headers.enable': true,
  }
  return withConnection(url, async (client) => {
    const columns = fields.map((field) => `${field} text`).join()
    await client.query(
      `CREATE TABLE ${name} (id bigint PRIMARY KEY, ${columns}, CHECK (id ${isRefused ? '<' : '>'} 0))`,
    )
    const rows = async (): Promise<number> =>
      Number((await client.query<{ count: string }>(`SELECT count(*) FROM ${name}`)).rows[0]?.count)
    const isComplete = async (): Promise<boolean> =>
      (await (isRefused ? countRecords(lab.admin, [name]) : rows())) === stream.changes
    const before = cpuSeconds(worker.pid)
    await drain(worker, name, tuned(worker, config, settings), { isComplete })
    const cost = { seconds: cpuSeconds(worker.pid) - before, megabytes: peakMegabytes(worker.pid) }
    await worker.api.remove(name)
    return cost
  })
}

/** Gives the CPU seconds of 20 that start 10 after the status has named the spill. Its size does not follow the scale. */
async function waitForSpillRoom(lab: Lab, settings: Settings): Promise<number> {
  const [rows, body] = [20_000, 'x'.repeat(6000)]
  const prefix = streamPrefix('spill', rows)
  await provided(lab, prefix, `${prefix}.all`, rows, () => {
    const writer = new DebeziumWriter(prefix, 'mixed', { notes: [column('id', 'int32'), column('body', 'string')] })
    const changes = Array.from({ length: rows }, (_, id): Change => ({ table: 'notes', op: 'c', row: { id, body } }))
    return writer.transaction(changes, Date.UTC(2026, 0, 1))
  })
  const workerProperties = { ...settings.workerProperties, 'spill.max.bytes': String(spillMaxBytes) }
  return onFreshWorker(lab, { ...settings, workerProperties }, async (worker, database) => {
    const name = `costs-${randomUUID()}`
    const namesSpill = async (): Promise<boolean> => /spill/.test((await worker.api.status(name)).tasks[0]?.trace ?? '')
    await worker.api.create(name, tuned(worker, bankConfigs(database, prefix, 'mixed').penstock, settings))
    await until(namesSpill, 'a full spill folder')
    await sleep(10_000)
    const before = cpuSeconds(worker.pid)
    await sleep(20_000)
    const seconds = cpuSeconds(worker.pid) - before
    if (!(await namesSpill())) throw new Error('The status no longer names the spill')
    return seconds
  })
}
