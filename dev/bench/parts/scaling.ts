// How one partition's rate grows with threads when neither Kafka nor a target takes a share of the cores.
import { fileURLToPath } from 'node:url'
import { dropDatabase } from '../../services/database.ts'
import { step } from '../../services/progress.ts'
import { run } from '../../services/run.ts'
import { workerProperties } from '../../services/worker-properties.ts'
import { bankConfigs } from '../bank-course.ts'
import type { Lab } from '../lab.ts'
import { newDatabase } from '../postgres-course.ts'
import type { Settings } from '../settings.ts'
import { figure } from '../standings.ts'
import { bankSchema, bankStream } from '../streams/bank.ts'
import { table } from '../tables.ts'
import { provideStream } from '../topics.ts'
import type { Order, Pass } from './scaling/passes.ts'

const largeMachineCores = 16
const pathOf = (relative: string): string => fileURLToPath(new URL(relative, import.meta.url))

export async function measureScaling(lab: Lab, settings: Settings): Promise<string> {
  const stream = bankStream(settings.scale / 3, 'mixed')
  await provideStream(lab, stream)
  const database = await newDatabase(lab, [bankSchema(false)])
  const texts = (config: object): Record<string, string> =>
    Object.fromEntries(Object.entries(config).map(([key, value]) => [key, String(value)]))
  const order: Order = {
    properties: texts({ ...workerProperties(lab.bootstrap, 'scaling', 0), ...settings.workerProperties }),
    config: texts({ ...bankConfigs(database, stream.prefix, 'mixed').penstock, ...settings.connectorConfig }),
    topic: `${stream.prefix}.all`,
    changes: stream.changes,
    rounds: settings.rounds,
  }
  // A process of its own has nothing of the benchmark's in its heap or its CPU time.
  const profiling = settings.profileFolder ? ['--cpu-prof', `--cpu-prof-dir=${settings.profileFolder}/scaling`] : []
  const args = ['--import', pathOf('../../typescript.mjs'), ...profiling, pathOf('scaling/passes.ts')]
  const output = await step('scaling', () => run(process.execPath, [...args, JSON.stringify(order)]))
  await dropDatabase(lab.postgres, database.name)
  const passes = JSON.parse(output.slice(output.lastIndexOf('\n') + 1), (_, value: unknown) => value ?? NaN) as Pass[]
  return scalingTable(passes, stream.changes)
}

/** The best pass of each kind, in the order of their first passes. The first kind is the one to compare with. */
export function scalingTable(passes: readonly Pass[], changes: number): string {
  const best = new Map<string, Pass>()
  for (const pass of passes) {
    const kind = `${pass.threads} ${pass.source}`
    if (pass.seconds < (best.get(kind)?.seconds ?? Infinity)) best.set(kind, pass)
  }
  const [first] = best.values()
  const rows = Array.from(best.values(), ({ source, threads, records, seconds, cpuSeconds, mainThreadSeconds }) => [
    source,
    figure(threads),
    figure(changes / seconds),
    figure((first?.seconds ?? NaN) / seconds, 2),
    figure((1e6 * cpuSeconds) / changes, 1, ' µs'),
    figure((1e6 * mainThreadSeconds) / changes, 1, ' µs'),
    figure((1e6 * mainThreadSeconds) / records, 1, ' µs'),
    figure(1000 * Math.round(changes / Math.max(mainThreadSeconds, cpuSeconds / largeMachineCores) / 1000)),
  ])
  return table(
    'Scaling of one partition into a sink that discards. The last column is an estimate and was not measured: the ' +
      `changes a second at which either the main thread or all ${largeMachineCores} cores would be full, with no ` +
      "target. A sink's writes add to the main thread's share.",
    [
      ...['Fed from', 'Threads', 'Changes a second', 'Times one thread', 'CPU a change', 'of that, main thread'],
      ...['Main thread a record', `Estimated limit on ${largeMachineCores} cores`],
    ],
    rows,
  )
}
