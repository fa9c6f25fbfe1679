import { availableParallelism } from 'node:os'
import { getHeapStatistics, setFlagsFromString } from 'node:v8'

/** About how much a heap may grow by between two full collections. */
const HEAP_STEP_BYTES = 128 * 1024 * 1024
const [LEAST_GROWTH_PERCENT, MOST_GROWTH_PERCENT] = [40, 200]
const CHECK_EVERY_MS = 1000

/** With no more cores than this, all are busy under load, and a collection that waits for helpers only takes longer. */
const FEW_CORES = 4

/**
 * V8 lets a heap grow to several times its live data, and memory would not follow the buffers (G6). One low factor
 * would have small heaps collected all the time. So the factor follows the main thread's heap, which is the largest.
 */
export function tuneHeaps(): void {
  if (availableParallelism() <= FEW_CORES) setFlagsFromString('--no-parallel-scavenge')
  let percent = 0
  const adjust = (): void => {
    const wanted = 20 * Math.round((5 * HEAP_STEP_BYTES) / getHeapStatistics().used_heap_size)
    const bounded = Math.min(MOST_GROWTH_PERCENT, Math.max(LEAST_GROWTH_PERCENT, wanted))
    if (bounded !== percent) setFlagsFromString(`--heap-growing-percent=${(percent = bounded)}`)
  }
  adjust()
  setInterval(adjust, CHECK_EVERY_MS).unref()
}
