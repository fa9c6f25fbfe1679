import { availableParallelism, cpus } from 'node:os'

const SAMPLE_MS = 500
/** With less of a core to spare than this, another job would only slow the others. */
const SPARE_CORES = 0.25
/** Jobs that wait now may all want to compute later, and workers that starve lose their sessions. */
const MOST_JOBS_PER_CORE = 4

const idleMs = (): number => cpus().reduce((sum, { times }) => sum + times.idle, 0)

/**
 * Does the work for each item, starting them in order. Unless `jobs` says how many run at once, that is one for each
 * core, and more while the machine idles, since many tests spend their time waiting for a session to end or a server to start.
 */
export async function sideBySide<Item>(
  items: readonly Item[],
  jobs: number | undefined,
  work: (item: Item) => Promise<void>,
): Promise<void> {
  const [least, most] = [jobs ?? availableParallelism(), jobs ?? MOST_JOBS_PER_CORE * availableParallelism()]
  const waiting = [...items]
  const running = new Set<Promise<void>>()
  const fill = (count: number): void => {
    for (const item of waiting.splice(0, Math.max(0, count - running.size))) {
      const job: Promise<void> = work(item).finally(() => {
        running.delete(job)
        fill(least)
      })
      running.add(job)
    }
  }
  let idleBefore = idleMs()
  const sampler = setInterval(() => {
    const idle = idleMs()
    if (idle - idleBefore > SPARE_CORES * SAMPLE_MS) fill(Math.min(running.size + 1, most))
    idleBefore = idle
  }, SAMPLE_MS)
  fill(least)
  try {
    while (running.size > 0) await Promise.all(running)
  } finally {
    clearInterval(sampler)
  }
}
