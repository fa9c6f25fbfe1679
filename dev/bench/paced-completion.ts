import type { Target } from './workload.ts'

/** The floor's end is known at once, so a worker's should be known nearly as soon. */
const pollMs = 10

/**
 * Tells whether a count has reached its total. Each look takes CPU from the target, which the floor is spared, so there
 * is none while the end is surely far.
 *
 * @param mostPerMs A rate that no run can reach.
 */
export function pacedCompletion(
  count: () => Promise<number>,
  total: number,
  mostPerMs: number,
): Pick<Target, 'isComplete' | 'pollMs'> {
  let nextLookAt = 0
  const isComplete = async (): Promise<boolean> => {
    if (performance.now() < nextLookAt) return false
    const left = total - (await count())
    nextLookAt = performance.now() + left / mostPerMs
    return left <= 0
  }
  return { isComplete, pollMs }
}
