import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type { ConnectorConfig } from '../services/connect-api.ts'
import { step } from '../services/progress.ts'
import { tuned, withWorkers, type Worker } from './contenders.ts'
import type { Lab } from './lab.ts'
import type { Contender, Settings } from './settings.ts'
import { provideStream } from './topics.ts'
import { cpuSeconds, mainThreadCpuSeconds, peakMegabytes } from './usage.ts'
import { loadWorkload, type Course, type Target, type Workload } from './workload.ts'

export interface Run {
  contender: Contender
  changesPerSecond: number
  /** These three are NaN for the floor, which has no worker. */
  cpuMicrosPerChange: number
  mainThreadMicrosPerChange: number
  peakMegabytes: number
}

export interface RaceResult extends Pick<Workload, 'description' | 'peerFrom'> {
  name: string
  runs: Run[]
}

const usualPollMs = 50
const healthCheckMs = 2000
const giveUpMs = 30 * 60_000

/** Runs the contenders by turns, so that a slow spell of the machine falls on all of them. */
export async function race(lab: Lab, name: string, workload: Workload, settings: Settings): Promise<RaceResult> {
  const { contenders } = settings
  const { peerFrom } = workload
  const course = await prepared(lab, name, workload, settings)
  const peersWorkload = peerFrom && contenders.includes('peer') ? await loadWorkload(peerFrom) : workload
  const peersCourse =
    peersWorkload === workload ? course : await prepared(lab, "the peer's part", peersWorkload, settings)
  const runs: Run[] = []
  await withWorkers(lab, { ...peersWorkload, name }, settings, async (workers) => {
    for (let round = 1; round <= settings.rounds; round++) {
      for (const contender of contenders) {
        const worker = workers.find((candidate) => candidate.name === contender)
        const ownCourse = contender === 'peer' ? peersCourse : course
        const target = await ownCourse.newTarget()
        const run = await step(`${name}, round ${round} of ${settings.rounds}, ${contender}`, () =>
          runOnce(target, ownCourse.stream.changes, worker, settings),
        ).finally(() => target.close())
        if (!run) continue
        runs.push(run)
        console.error(`  ${Math.round(run.changesPerSecond).toLocaleString('en-US')} changes a second, rows checked`)
      }
    }
  })
  return { ...workload, name, runs }
}

async function prepared(lab: Lab, name: string, workload: Workload, { scale }: Settings): Promise<Course> {
  const course = await step(`Preparing ${name}`, () => workload.prepare(lab, scale))
  await provideStream(lab, course.stream)
  return course
}

/** With no worker, the floor runs. Returns nothing if the target has no part for the contender. */
async function runOnce(
  target: Target,
  changes: number,
  worker: Worker | undefined,
  settings: Settings,
): Promise<Run | undefined> {
  if (!worker) {
    if (!target.floor) return undefined
    const figures = await measure(changes, undefined, target.floor)
    await target.verify()
    return { contender: 'floor', ...figures }
  }
  const config = target.configs[worker.name]
  if (!config) return undefined
  const connector = `bench-${randomUUID()}`
  const figures = await measure(changes, worker.pid, () =>
    drain(worker, connector, tuned(worker, config, settings), target),
  )
  await target.verify()
  await worker.api.remove(connector)
  return { contender: worker.name, ...figures }
}

async function measure(
  changes: number,
  pid: number | undefined,
  work: () => Promise<void>,
): Promise<Omit<Run, 'contender'>> {
  const before = { ms: performance.now(), cpu: cpuSeconds(pid), mainThread: mainThreadCpuSeconds(pid) }
  await work()
  return {
    changesPerSecond: (changes * 1000) / (performance.now() - before.ms),
    cpuMicrosPerChange: ((cpuSeconds(pid) - before.cpu) * 1e6) / changes,
    mainThreadMicrosPerChange: ((mainThreadCpuSeconds(pid) - before.mainThread) * 1e6) / changes,
    peakMegabytes: peakMegabytes(pid),
  }
}

/** From the call that creates the connector to the last row being readable. */
export async function drain(
  { api }: Worker,
  connector: string,
  config: ConnectorConfig,
  target: Pick<Target, 'isComplete' | 'pollMs'>,
): Promise<void> {
  const began = performance.now()
  let checked = began
  await api.create(connector, config)
  while (!(await target.isComplete())) {
    await sleep(target.pollMs ?? usualPollMs)
    if (performance.now() - checked < healthCheckMs) continue
    checked = performance.now()
    await api.call('GET', '/')
    const failure = await api.failure(connector)
    if (failure) throw new Error(failure)
    if (checked - began > giveUpMs) throw new Error(`Not finished: ${JSON.stringify(await api.status(connector))}`)
  }
}
