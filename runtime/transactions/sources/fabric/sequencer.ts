import type { TopicPartition } from '../../../../sdk/index.ts'
import type { Arrival, Needs, Release, Sequencer, SequencerOptions, SpillStore } from '../../contract.ts'
import type { Group } from './group.ts'
import { Lane } from './lane.ts'
import type { Mark } from './marking.ts'

/** Fabric keys its messages by instance, and instances are independent: no partition waits for another. */
export class FabricSequencer implements Sequencer<Mark> {
  readonly #lanes: ReadonlyMap<TopicPartition, Lane>
  readonly #store: SpillStore
  readonly #ready: Group[] = []
  #hasMoved = false

  constructor(options: SequencerOptions) {
    const onReady = (group: Group): void => void this.#ready.push(group)
    this.#lanes = new Map(options.positions.map((position) => [position.origin, new Lane(position, options, onReady)]))
    this.#store = options.store
  }

  accept(origin: TopicPartition, arrivals: readonly Arrival<Mark>[], nextOffset: bigint): void {
    this.#lanes.get(origin)?.accept(arrivals, nextOffset)
    this.#hasMoved = true
  }

  take(maxBytes: number): Release | undefined {
    if (this.#ready.length === 0) {
      for (const { failure } of this.#lanes.values()) if (failure) throw failure
      if (!this.#hasMoved) return undefined
    }
    this.#hasMoved = false
    let count = 0
    let size = 0
    do size += this.#ready[count++]?.size ?? 0
    while (count < this.#ready.length && size < maxBytes)

    const units = this.#ready.splice(0, count)
    const byLane = this.#byLane(units)
    const parts = [...this.#lanes].map(([origin, lane]) => ({ origin, ...lane.release(byLane.get(origin) ?? []) }))
    return {
      units,
      positionsAfter: (unitCount) => {
        const applied = unitCount === units.length ? byLane : this.#byLane(units.slice(0, unitCount))
        return parts.map(({ origin, positionAfter }) => positionAfter(applied.get(origin)?.length ?? 0))
      },
      done: () => parts.forEach((part) => part.done()),
    }
  }

  needs(): Needs {
    // While anything is ready, it is the sink that is waited for, and writing makes room.
    const waiting = this.#ready.length > 0 ? [] : [...this.#lanes.values()].filter((lane) => lane.waitingFor)
    const waitingFor = waiting[0]?.waitingFor
    return { partitions: waiting.map((lane) => lane.origin), ...(waitingFor !== undefined && { waitingFor }) }
  }

  heldBytes(origin?: TopicPartition): number {
    if (origin) return this.#lanes.get(origin)?.heldBytes ?? 0
    return [...this.#lanes.values()].reduce((sum, lane) => sum + lane.heldBytes, 0)
  }

  spill(maxBytes: number): void {
    let excess = this.heldBytes() - maxBytes
    const open = [...this.#lanes.values()].flatMap((lane) => [...lane.openGroups].map((group) => ({ lane, group })))
    for (const { lane, group } of open.sort((one, other) => other.group.heldBytes - one.group.heldBytes)) {
      if (excess <= 0) return
      const bytes = group.heldBytes
      group.spill(this.#store)
      lane.heldBytes -= bytes
      excess -= bytes
    }
  }

  endOffsets(): void {
    // It never asks for them.
  }

  #byLane(groups: readonly Group[]): Map<TopicPartition, Group[]> {
    const byLane = new Map<TopicPartition, Group[]>([...this.#lanes.keys()].map((origin) => [origin, []]))
    for (const group of groups) byLane.get(group.origin)?.push(group)
    return byLane
  }
}
