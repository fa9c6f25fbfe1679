import { availableParallelism } from 'node:os'
import { constants, PerformanceObserver, type PerformanceEntry } from 'node:perf_hooks'
import { getHeapStatistics, setFlagsFromString } from 'node:v8'

/** With no more cores than this, all are busy under load, and a collection that waits for helpers only takes longer. */
const FEW_CORES = 4

/** The factor is set before V8 knows what is live, so it goes by the most that this many collections have left. */
const REMEMBERED_COLLECTIONS = 6
const LEAST_LIMIT_BYTES = 96 * 1024 * 1024
const [LEAST_GROWTH_PERCENT, MOST_GROWTH_PERCENT] = [100, 300]

/**
 * How far a heap may grow before its next full collection. Left alone, V8 allows four times the live data, and memory
 * would not follow the buffers (G6). But buffers count as growth, so doubling would have a small heap collected all the time.
 */
export function growthPercent(liveBytes: number): number {
  const toLeastLimit = Math.round(100 * (LEAST_LIMIT_BYTES / liveBytes - 1))
  return Math.min(MOST_GROWTH_PERCENT, Math.max(LEAST_GROWTH_PERCENT, toLeastLimit))
}

function isFullCollection(entry: PerformanceEntry): boolean {
  return (entry as { detail?: { kind?: number } }).detail?.kind === constants.NODE_PERFORMANCE_GC_MAJOR
}

/** V8 has one factor for all threads. It follows the main thread's heap, which is the largest. */
export function tuneHeaps(): void {
  if (availableParallelism() <= FEW_CORES) setFlagsFromString('--no-parallel-scavenge')
  // A batch's objects outlive a few collections, so V8 would make them old from the start. Dead, they would then keep
  // young objects alive until the next full collection.
  setFlagsFromString('--no-allocation-site-pretenuring')
  const liveSizes = Array<number>(REMEMBERED_COLLECTIONS).fill(Infinity)
  const adjust = (): void => {
    liveSizes.push(getHeapStatistics().used_heap_size)
    liveSizes.shift()
    setFlagsFromString(`--heap-growing-percent=${growthPercent(Math.max(...liveSizes))}`)
  }
  adjust()
  new PerformanceObserver((entries) => {
    if (entries.getEntries().some(isFullCollection)) adjust()
  }).observe({ entryTypes: ['gc'] })
}
