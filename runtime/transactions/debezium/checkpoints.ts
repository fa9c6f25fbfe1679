import type { Position } from '../contract.ts'
import { History } from './history.ts'
import type { Commit } from './history.ts'
import type { Lane } from './lane.ts'
import { MEMORY_VERSION } from './memory.ts'
import type { PartitionMemory, SourceMemory } from './memory.ts'

interface LaneState {
  readonly lane: Lane
  readonly resumeOffset: bigint
  readonly memory: PartitionMemory | undefined
}

/** Where everything stands between two releases. */
export interface Checkpoint {
  readonly lanes: readonly LaneState[]
  readonly source: SourceMemory
}

/** What changed on the way from one checkpoint to the next. It holds once the first `units` units are applied. */
export type Step = { readonly units: number } & (Commit | { readonly lane: Lane; readonly looseThrough: bigint })

export function takeCheckpoint(lanes: readonly Lane[], source: SourceMemory): Checkpoint {
  const states = lanes.map((lane) => {
    const { resumeOffset } = lane
    return { lane, resumeOffset, memory: lane.save(resumeOffset) }
  })
  return { lanes: states, source }
}

export function hasMoved(from: Checkpoint, to: Checkpoint): boolean {
  return to.lanes.some(({ resumeOffset }, index) => resumeOffset !== from.lanes[index]?.resumeOffset)
}

/**
 * The checkpoint after only some of a release's units. It keeps the offsets from before the release, and moves the
 * watermarks, which then drop what is read again. That costs nothing unless it is asked for.
 */
export function checkpointWithin(from: Checkpoint, to: Checkpoint, steps: readonly Step[], units: number): Checkpoint {
  if (units === 0) return from
  const history = new History(from.source.history)
  const looseThrough = new Map<Lane, bigint>()
  for (const step of steps) {
    if (step.units > units) break
    if ('mark' in step) history.record(step)
    else looseThrough.set(step.lane, step.looseThrough)
  }
  const lanes = from.lanes.map((state, index): LaneState => {
    const through = looseThrough.get(state.lane)
    const held = to.lanes[index]?.memory?.held
    if (through === undefined && !held) return state
    const moved = { ...(through !== undefined && { looseThrough: String(through) }), ...(held && { held }) }
    return { ...state, memory: { version: MEMORY_VERSION, ...state.memory, ...moved } }
  })
  const snapshot = { ...from.source.snapshot, ...to.source.snapshot }
  return { lanes, source: { ...to.source, snapshot, history: history.save() } }
}

/** @param anchor The partition that carries what concerns the whole source. */
export function positionsOf({ lanes, source }: Checkpoint, anchor: Lane | undefined): Position[] {
  return lanes.map(({ lane, resumeOffset, memory }) => {
    const { origin } = lane
    if (lane === anchor) return { origin, resumeOffset, memory: { version: MEMORY_VERSION, ...memory, source } }
    return memory ? { origin, resumeOffset, memory } : { origin, resumeOffset }
  })
}
