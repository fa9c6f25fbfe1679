import { fail } from 'node:assert'
import type { Checkpoint } from '../index.ts'
import { PARTITIONS } from './records.ts'

// The state is opaque text, so it holds what a careless sink would trip over.
const STATE_PREFIX = `{"it's": "opaque\\", é} `

/** The checkpoint that says that `position` units are written. */
export function checkpointAt(topic: string, position: number): Checkpoint {
  return PARTITIONS.map((partition) => ({ topic, partition, state: `${STATE_PREFIX}${position}` }))
}

/** The position that a claimed checkpoint gives each partition, or `null` where it gives none. */
export function positionsIn(topic: string, checkpoint: Checkpoint): (number | null)[] {
  return PARTITIONS.map((partition) => {
    const entry = checkpoint.find((candidate) => candidate.topic === topic && candidate.partition === partition)
    if (!entry) return null
    const position = Number(entry.state.slice(STATE_PREFIX.length))
    if (entry.state !== `${STATE_PREFIX}${position}`)
      fail(`claim() gave a state that was never written: ${entry.state}`)
    return position
  })
}
