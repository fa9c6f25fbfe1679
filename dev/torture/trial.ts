import { audit } from './audit.ts'
import { Chance } from './chance.ts'
import { Judge } from './judge.ts'
import { memoryTrend } from './memory.ts'
import type { Rig } from './rig.ts'
import { Source } from './source.ts'
import { Tormentor } from './tormentor.ts'

export interface Terms {
  minutes: number
  seed: number
  say: (line: string) => void
}

/** In a shorter run, a worker that is still warming up would pass for one that leaks. */
const leastMinutesForMemory = 10
/** Between two rounds there is no fault until every target has caught up, so short rounds would waste the run. */
const roundMs = 60_000

/**
 * Runs rounds of faults and returns the findings, or throws at the first breach. After each round every target must
 * come to equal the source with no further fault, since that could restart a task that is stuck or mend a wrong row.
 */
export async function runTrial(rig: Rig, { minutes, seed, say }: Terms): Promise<string[]> {
  const source = await Source.open(rig.sourceUrl, new Chance(seed, 'source'))
  const [judge, tormentor, over] = [new Judge(rig, source), new Tormentor(rig, seed, say), new AbortController()]
  const { signal } = over
  const recoveries: number[] = []
  const secondsSince = (start: number): number => (performance.now() - start) / 1000

  /** Keeps the source at work during `trouble`, and until the copy flows again. */
  async function underLoad(trouble: () => Promise<void>): Promise<void> {
    const calm = new AbortController()
    const troubling = trouble().then(() => judge.untilFlowing(signal))
    await Promise.all([troubling.finally(() => calm.abort()), source.work(AbortSignal.any([calm.signal, signal]))])
  }

  async function throughUpgrade(upgrade: () => Promise<void>): Promise<void> {
    source.isGentle = true
    await underLoad(async () => {
      for (let left = 5; left > 0; left--) await judge.untilFlowing(signal)
      say(`Upgrading, at transaction ${source.transactions}`)
      await upgrade()
    })
    source.isGentle = false
    await judge.untilEqual(signal)
  }

  async function round(): Promise<void> {
    await source.archive()
    let healed = NaN
    await underLoad(async () => {
      await tormentor.round(Math.min(roundMs, minutes * 60_000), signal)
      healed = performance.now()
    })
    await judge.untilEqual(signal)
    signal.throwIfAborted()
    recoveries.push(secondsSince(healed))
    const memory = `${rig.elder.name} has ${judge.megabytes.at(-1)?.toFixed(0) ?? '?'} MB`
    say(
      `Round ${recoveries.length}: all targets equal the source after ${secondsSince(healed).toFixed(0)} s; ${memory}`,
    )
  }

  async function rounds(): Promise<number> {
    const began = performance.now()
    while (secondsSince(began) < minutes * 60 || !tormentor.hasTriedAll) await round()
    return secondsSince(began)
  }

  async function afterSnapshot(): Promise<number> {
    await judge.untilEqual(signal)
    say('Every target has the snapshot')
    const watchingStates = judge.watchStates(signal)
    if (rig.upgrade) await watched(throughUpgrade(rig.upgrade), [watchingStates])
    return watched(rounds(), [watchingStates, judge.watchWorkers(signal)])
  }

  const seconds = await watched(afterSnapshot(), [judge.watchTasks(signal)]).finally(() => over.abort())
  const { early, late, creeps } = memoryTrend(judge.megabytes)
  const memory = `${rig.elder.name}: at most ${early.toFixed(0)} MB in the first third, ${late.toFixed(0)} MB in the last`
  if (creeps && minutes >= leastMinutesForMemory) throw new Error(`Memory creeps in ${memory}`)
  const faults = [...tormentor.counts].sort()
  return [
    `Survived ${faults.reduce((sum, [, count]) => sum + count, 0)} faults in ${(seconds / 60).toFixed(1)} minutes:`,
    ...faults.map(([kind, count]) => `${String(count).padStart(6)} ${kind}`),
    `The source committed ${source.transactions} transactions, with ${source.copies} COPY statements and ${source.schemaChanges} schema changes.`,
    `${judge.readings} readings of the Postgres copy found ${judge.states} states, all the source's and in its order.`,
    `After each of ${recoveries.length} rounds all targets equalled the source, within ${Math.max(...recoveries).toFixed(0)} s.`,
    await audit(rig),
    `Memory of ${memory}.`,
  ]
}

/** The result of `work`, unless a watcher throws first. */
function watched<T>(work: Promise<T>, watchers: readonly Promise<void>[]): Promise<T> {
  return Promise.race([work, ...watchers.map((watcher) => watcher.then(() => work))])
}
