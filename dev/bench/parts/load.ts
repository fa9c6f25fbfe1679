// Delays while the worker is busy: of a steady stream, and of a quiet connector and the REST API beside a backlog.
import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { step } from '../../services/progress.ts'
import { bankCourse } from '../bank-course.ts'
import { tuned, withWorkers, type Worker } from '../contenders.ts'
import type { Lab } from '../lab.ts'
import { percentileCells, percentileHeadings, warmSamples } from '../percentiles.ts'
import { pauseMs, withQuietConnector } from '../quiet-connector.ts'
import { drain } from '../race.ts'
import type { Settings } from '../settings.ts'
import { figure } from '../standings.ts'
import { steadyDelays } from '../steady-load.ts'
import { bankStream } from '../streams/bank.ts'
import { table } from '../tables.ts'
import { provideStream } from '../topics.ts'
import type { Course } from '../workload.ts'

/** Something that is timed again and again, with the milliseconds that it took. */
interface Probe {
  title: string
  sample: () => Promise<number>
  idle: number[]
  busy: number[]
}

export async function measureLoad(lab: Lab, settings: Settings): Promise<string> {
  const course = await step('Preparing load', () => bankCourse(lab, bankStream(settings.scale, 'separate')))
  await provideStream(lab, course.stream)
  const rows = await withWorkers(lab, { name: 'load' }, { ...settings, contenders: ['penstock'] }, async (workers) => {
    const worker = workers[0] as Worker
    const drainBeside = (probes: readonly Probe[]): Promise<number> => drainRate(course, worker, probes, settings)
    const probes = await withQuietConnector(lab, worker, settings, async ({ name, timeTransfer }) => {
      const both: Probe[] = [
        { title: 'A quiet connector', sample: timeTransfer, idle: [], busy: [] },
        { title: 'A status over REST', sample: () => timeStatus(worker, name), idle: [], busy: [] },
      ]
      await step('load, idle', async () => {
        for (const probe of both) probe.idle = await warmSamples(probe.sample, settings)
      })
      await step('load, beside a backlog', () => drainBeside(both))
      return both
    })
    const peak = await step('load, finding the peak rate', () => drainBeside([]))
    const steady = await steadyDelays(lab, worker, peak / 2, settings)
    const pace = `${figure(steady.changesPerSecond)} changes a second, against a peak of ${figure(peak)}`
    return [
      [`\`bank\` at a steady ${pace}`, ...percentileCells(steady.readable)],
      ['of that, until Kafka has the records', ...percentileCells(steady.stored)],
      [
        'of that, from then until they are readable',
        ...percentileCells(steady.readable.map((ms, index) => ms - (steady.stored[index] ?? NaN))),
      ],
      ...probes.flatMap(({ title, idle, busy }) => [
        [`${title}, on an idle worker`, ...percentileCells(idle)],
        [`${title}, while another connector drains \`bank\``, ...percentileCells(busy)],
      ]),
    ]
  })
  return table(
    "Penstock's delays under load. A connector's runs from handing a transfer to Kafka to reading it in Postgres:",
    ['', ...percentileHeadings],
    rows,
  )
}

async function timeStatus({ api }: Worker, connector: string): Promise<number> {
  await sleep(pauseMs)
  const asked = performance.now()
  await api.status(connector)
  return performance.now() - asked
}

/** Drains the backlog while the probes take samples, checks the rows, and gives the changes a second. */
async function drainRate(
  course: Course,
  worker: Worker,
  probes: readonly Probe[],
  settings: Settings,
): Promise<number> {
  const target = await course.newTarget()
  try {
    const connector = `bench-${randomUUID()}`
    const began = performance.now()
    let ended: number | undefined
    await Promise.all([
      drain(worker, connector, tuned(worker, target.configs.penstock, settings), target).finally(() => {
        ended = performance.now()
      }),
      ...probes.map(async ({ sample, busy }) => {
        while (ended === undefined) busy.push(await sample())
      }),
    ])
    await target.verify()
    await worker.api.remove(connector)
    return (course.stream.changes * 1000) / ((ended ?? NaN) - began)
  } finally {
    await target.close()
  }
}
