import type { Lane } from './lane.ts'

/** Why the sequencer cannot take its next step. */
export interface Wait {
  /** The partitions whose next records could end the wait. */
  readonly lanes: readonly Lane[]
  /** For an operator. Absent when there is simply nothing to do. */
  readonly reason?: string
  readonly topics?: readonly string[]
  readonly wakeAt?: number
}

const MAX_NAMED = 5

export function listOf(items: readonly string[]): string {
  const more = items.length - MAX_NAMED
  return items.slice(0, MAX_NAMED).join(', ') + (more > 0 ? ` and ${more} more` : '')
}

/** A wait for partitions to be read far enough, or `undefined` if there are none. */
export function waitToRead(lanes: readonly Lane[], purpose: string): Wait | undefined {
  if (lanes.length === 0) return undefined
  const names = lanes.map(({ origin }) => `${origin.topic}:${origin.partition}`)
  return { lanes, reason: `a later record or the end of ${listOf(names)}, ${purpose}` }
}
