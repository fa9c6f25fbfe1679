import type { Mutation } from './store.ts'

export const MOST_MUTATIONS = 1000
const MOST_BYTES = 2 * 1024 * 1024

/** Cuts a list into pieces that each make a request of a reasonable size. */
export function intoRequests<Item>(items: readonly Item[], mutationOf: (item: Item) => Mutation): Item[][] {
  const requests: Item[][] = []
  let [current, bytes]: [Item[], number] = [[], Infinity]
  for (const item of items) {
    const mutation = mutationOf(item)
    const size = mutation.kind === 'delete-row' ? mutation.row.length : mutation.block.length
    if (current.length === MOST_MUTATIONS || bytes + size > MOST_BYTES) {
      requests.push((current = []))
      bytes = 0
    }
    current.push(item)
    bytes += size
  }
  return requests
}

/** Works through the items a few at a time. After a failure it starts no more, and waits for the rest before it rejects. */
export async function inLanes<Item>(
  lanes: number,
  items: readonly Item[],
  work: (item: Item) => Promise<unknown>,
): Promise<void> {
  const failures: unknown[] = []
  const queue = items.values()
  const runLane = async (): Promise<void> => {
    for (const item of queue) {
      if (failures.length === 0) await work(item).catch((error: unknown) => failures.push(error))
    }
  }
  await Promise.all(Array.from({ length: Math.min(lanes, items.length) }, runLane))
  if (failures.length > 0) throw failures[0]
}
