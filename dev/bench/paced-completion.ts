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
): () => Promise<boolean> {
  let nextLookAt = 0
  return async () => {
    if (performance.now() < nextLookAt) return false
    const left = total - (await count())
    nextLookAt = performance.now() + left / mostPerMs
    return left <= 0
  }
}
