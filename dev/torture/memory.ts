/** What a worker may gain by taking on more tasks, and by collecting its garbage later. */
const allowanceMegabytes = 100

export interface MemoryTrend {
  /** The most resident memory in the first third of the run, in megabytes. */
  early: number
  /** The median of the last third. */
  late: number
  creeps: boolean
}

/** Judges readings that were taken at a steady pace. */
export function memoryTrend(megabytes: readonly number[]): MemoryTrend {
  const third = Math.ceil(megabytes.length / 3)
  const early = Math.max(...megabytes.slice(0, third))
  const late = megabytes.slice(-third).sort((a, b) => a - b)[third >> 1] ?? NaN
  return { early, late, creeps: late > early + allowanceMegabytes }
}
