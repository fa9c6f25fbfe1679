import type { Stamp } from './buffers/horizon.ts'
import type { PartitionBuffer } from './buffers/partition.ts'

/** Why the sequencer cannot take its next step. */
export interface Wait {
  /** Those whose next records could end the wait. */
  readonly partitions: readonly PartitionBuffer[]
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

export function namePartitions(partitions: readonly PartitionBuffer[]): string {
  return listOf(partitions.map(({ origin }) => `${origin.topic}:${origin.partition}`))
}

export function nameRecord({ origin, offset }: Stamp): string {
  return `${origin.topic}:${origin.partition}:${offset}`
}

/** A wait for partitions to be read far enough, or `undefined` if there are none. */
export function waitToRead(partitions: readonly PartitionBuffer[], purpose: string): Wait | undefined {
  if (partitions.length === 0) return undefined
  return { partitions, reason: `a later record or the end of ${namePartitions(partitions)}, ${purpose}` }
}
