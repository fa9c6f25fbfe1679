// A program that takes an `Order` as JSON, runs a task's real session over one partition, and prints each `Pass`.
import type { ConsumerGroup, KafkaClient } from '../../../../runtime/kafka/index.ts'
import type { ThreadPool } from '../../../../runtime/pipeline/pool.ts'
import type { Plugin } from '../../../../runtime/plugins/registry.ts'
import type { Provenance, RawConfig, SinkDefinition } from '../../../../sdk/index.ts'
import { silent } from '../../silent.ts'
import { cpuSeconds, mainThreadCpuSeconds } from '../../usage.ts'
import * as built from './built.ts'
import { fetchAll, memoryFetcher } from './memory-feed.ts'

export interface Order {
  properties: RawConfig
  config: RawConfig
  topic: string
  changes: number
  rounds: number
}

export interface Pass {
  source: 'Memory' | 'Kafka'
  threads: number
  /** Changes, BEGINs and ENDs. */
  records: number
  seconds: number
  cpuSeconds: number
  mainThreadSeconds: number
}

const order = JSON.parse(process.argv[2] ?? '') as Order
const partition = { topic: order.topic, partition: 0 }
const builtIn = await built.PluginRegistry.load(built.builtinModuleUrls)
const resources = built.readResources(order.properties)
const kafka = built.createKafkaClient(order.properties, silent)
const metrics = new built.WorkerMetrics()

/** A group with one member, which starts from the beginning every time. */
const group: ConsumerGroup = {
  hasLapsed: false,
  confirm: () => Promise.resolve(true),
  commit: () => Promise.resolve(true),
  committed: () => Promise.resolve([]),
  refreshTopics: () => Promise.resolve(false),
  leave: () => Promise.resolve(),
  rejoin: () => undefined,
}

/** The configured sink with its own encoder and plans, whose writes go to `onRecord` alone. */
function discarding(onRecord: (record: Provenance) => void): Plugin<'sink'> {
  const plugin = builtIn.find('sink', order.config['connector.class'] ?? '') as Plugin<'sink'>
  const open: SinkDefinition['open'] = async (config, context) => {
    const sink = await plugin.definition.open(config, context)
    return {
      plan: (shape, signal) => sink.plan?.(shape, signal),
      async write(batch) {
        for await (const chunk of batch.chunks()) chunk.forEach(onRecord)
      },
      close: () => sink.close(),
    }
  }
  return { ...plugin, definition: { ...plugin.definition, open } }
}

/** Resolves to the number of records read once the sink has had every change, in order. */
async function runSession(pool: ThreadPool, client: KafkaClient): Promise<number> {
  let [changes, lastOffset] = [0, -1n]
  const sink = discarding(({ offset }) => {
    if (offset <= lastOffset) throw new Error(`The sink got offset ${offset} after ${lastOffset}`)
    lastOffset = offset
    if (++changes === order.changes) session.drain()
  })
  const others = builtIn.all().filter(({ definition }) => definition.kind !== 'sink')
  const environment = { plugins: new built.PluginRegistry([sink, ...others]), properties: order.properties }
  const task = { taskId: 0, log: silent, onTopic: () => undefined }
  const spec = { ...task, connector: 'scaling', config: order.config, startPaused: false, onStatus: () => undefined }
  const monitor = new built.TaskMonitor(spec, metrics.forTask(spec.connector))
  const scope = {
    ...{ ...task, environment, pool, metrics, monitor, client, group, deadLetters: null, strayListeners: new Map() },
    abortIfLapsed: () => undefined,
    connector: await built.parseConnector({ ...order.config, name: spec.connector }, environment),
    budget: new built.BufferBudget(resources['buffer.memory.bytes']),
    spillSpace: new built.SpillSpace(resources['spill.dir'], resources['spill.max.bytes']),
  }
  const session = new built.Session(scope, { generationId: 1, partitions: [partition], topics: [] })
  await session.run(undefined, () => undefined)
  monitor.stop()
  return monitor.counters.records_read ?? NaN
}

async function timePass(pool: ThreadPool, source: Pass['source']): Promise<Pass> {
  const chunks = source === 'Memory' && (await fetchAll(kafka, partition))
  const client: KafkaClient = chunks ? { ...kafka, fetcher: (options) => memoryFetcher(chunks, options) } : kafka
  const before = { ms: performance.now(), cpu: cpuSeconds(process.pid), mainThread: mainThreadCpuSeconds(process.pid) }
  return {
    source,
    threads: pool.threads,
    records: await runSession(pool, client),
    seconds: (performance.now() - before.ms) / 1000,
    cpuSeconds: cpuSeconds(process.pid) - before.cpu,
    mainThreadSeconds: mainThreadCpuSeconds(process.pid) - before.mainThread,
  }
}

const hostWith = (threads: string): InstanceType<typeof built.TaskHost> =>
  new built.TaskHost({ plugins: builtIn, properties: { ...order.properties, 'pipeline.threads': threads } }, silent)
const [one, two] = [hostWith('1'), hostWith('2')]
const passes: Pass[] = []
for (let round = 1; round <= order.rounds; round++) {
  passes.push(await timePass(one.pool, 'Memory'), await timePass(two.pool, 'Memory'))
}
passes.push(await timePass(two.pool, 'Kafka'))
kafka.close()
metrics.close()
await Promise.all([one.close(), two.close()])
console.log(JSON.stringify(passes))
