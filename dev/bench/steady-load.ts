import { randomUUID } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import type pg from 'pg'
import { withConnection } from '../services/database.ts'
import { step } from '../services/progress.ts'
import { bankCourse } from './bank-course.ts'
import { BatchProducer, readyBatches, type ReadyBatch } from './batch-producer.ts'
import { tuned, type Worker } from './contenders.ts'
import type { Lab } from './lab.ts'
import { batches } from './postgres-course.ts'
import type { Settings } from './settings.ts'
import { bankStreamUnder } from './streams/bank.ts'
import { createTopics, deleteTopics } from './topics.ts'

/** What a source sends at one moment. */
interface Tick {
  batches: ReadyBatch[]
  lastTransfer: number
}

/** For each tick, the milliseconds from when it was due. */
export interface Delays {
  /** Until Kafka had acknowledged all of it. */
  stored: number[]
  readable: number[]
}

/** With shorter ticks, the requests alone would take the broker a whole core. */
const tickMs = 100
const warmUpShare = 0.2
const pollMs = 10
const giveUpMs = 120_000
/** Below a broker's default limit. */
const maxBatchBytes = 900 * 1024
/** Three changes, BEGIN and END. */
const recordsPerTransfer = 5

/**
 * Sends bank transfers at about the given rate, and checks the rows. A delay counts from when its tick was due, so a
 * producer or broker that falls behind makes it longer.
 */
export async function steadyDelays(
  lab: Lab,
  worker: Worker,
  wantedRate: number,
  settings: Settings,
): Promise<{ changesPerSecond: number } & Delays> {
  const name = `steady_${randomUUID().slice(0, 8)}`
  const transfersPerTick = Math.ceil((wantedRate * tickMs) / 3000)
  const tickCount = Math.max(10, Math.ceil(150 * Math.min(settings.scale, 1)))
  const stream = bankStreamUnder(name, transfersPerTick * tickCount, 'separate')
  const { target, ticks } = await step('load, encoding the steady stream', async () => ({
    ticks: Array.from(batches(stream.records(), recordsPerTransfer * transfersPerTick), (records, index) => ({
      batches: [...readyBatches(records, stream.topics, maxBatchBytes)],
      lastTransfer: (index + 1) * transfersPerTick,
    })),
    target: await (await bankCourse(lab, stream)).newTarget(),
  }))
  const producer = new BatchProducer(lab.bootstrap)
  try {
    await createTopics(lab.admin, stream.topics)
    await worker.api.create(name, tuned(worker, target.configs.penstock, settings))
    const delays = await step('load, steady', () =>
      withConnection(String(target.configs.penstock['connection.url']), async (reader) => {
        const play = async (part: readonly Tick[]): Promise<Delays> => {
          const start = performance.now()
          const [readable, stored] = await Promise.all([timesReadable(reader, part), sendOnTime(producer, part, start)])
          if (readable.length < part.length) throw new Error((await worker.api.failure(name)) ?? 'Rows never arrived')
          const sinceDue = (times: number[]): number[] =>
            times.map((time, index) => time - (start + index * tickMs)).slice(warmUpShare * tickCount)
          return { stored: sinceDue(stored), readable: sinceDue(readable) }
        }
        // The first tick waits for the connector to start.
        await play(ticks.slice(0, 1))
        return play(ticks.slice(1))
      }),
    )
    await target.verify()
    await worker.api.remove(name)
    return { changesPerSecond: (transfersPerTick * 3000) / tickMs, ...delays }
  } finally {
    producer.close()
    await target.close()
    await deleteTopics(lab.admin, Object.keys(stream.topics))
  }
}

/** Gives the time at which each tick was acknowledged. */
async function sendOnTime(producer: BatchProducer, ticks: readonly Tick[], start: number): Promise<number[]> {
  const times: number[] = []
  for (const [index, tick] of ticks.entries()) {
    const earlyMs = start + index * tickMs - performance.now()
    if (earlyMs > 0) await sleep(Math.ceil(earlyMs))
    await producer.send(tick.batches)
    times.push(performance.now())
  }
  return times
}

/** When each tick could first be read. Transfers arrive whole and in order, so the highest id tells. */
async function timesReadable(reader: pg.Client, ticks: readonly Tick[]): Promise<number[]> {
  const times: number[] = []
  const deadline = performance.now() + giveUpMs
  while (times.length < ticks.length && performance.now() < deadline) {
    await sleep(pollMs)
    const { rows } = await reader.query<{ max: string | null }>({ name: 'last', text: 'SELECT max(id) FROM transfers' })
    while ((ticks[times.length]?.lastTransfer ?? Infinity) <= Number(rows[0]?.max)) times.push(performance.now())
  }
  return times
}
