import type { Mutation } from './store.ts'

export interface RequestLimits {
  readonly actions: number
  /** One action that is larger goes by itself. */
  readonly bytes: number
}

function sizeOf(action: Mutation | Uint8Array): number {
  if (action instanceof Uint8Array) return action.length
  return action.kind === 'delete-row' ? action.row.length : action.block.length
}

/** Cuts a list into requests. They are about equal, as even a tiny one costs the server a sync of its log. */
export function intoRequests<Action extends Mutation | Uint8Array>(
  actions: readonly Action[],
  limits: RequestLimits,
): (readonly Action[])[] {
  let total = 0
  for (const action of actions) total += sizeOf(action)
  const leastRequests = Math.ceil(Math.max(actions.length / limits.actions, total / limits.bytes))
  if (leastRequests === 1) return [actions]
  const most = Math.ceil(actions.length / leastRequests)
  const requests: Action[][] = []
  let [current, bytes]: [Action[], number] = [[], Infinity]
  for (const action of actions) {
    const size = sizeOf(action)
    if (current.length === most || bytes + size > limits.bytes) {
      requests.push((current = []))
      bytes = 0
    }
    current.push(action)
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
