import type { TopicPartition } from '../../../../sdk/index.ts'
import type { Arrival, Needs, ReadyBatch, Sequencer, SequencerOptions, SpillStore } from '../../contract.ts'
import type { Group } from './group.ts'
import { PartitionBuffer } from './partition-buffer.ts'
import type { Mark } from './marking.ts'

/** Fabric keys its messages by instance, and instances are independent: no partition waits for another. */
export class FabricSequencer implements Sequencer<Mark> {
  readonly #buffers: ReadonlyMap<TopicPartition, PartitionBuffer>
  readonly #store: SpillStore
  readonly #ready: Group[] = []
  #hasMoved = false

  constructor(options: SequencerOptions) {
    const onReady = (group: Group): void => void this.#ready.push(group)
    this.#buffers = new Map(
      options.positions.map((position) => [position.origin, new PartitionBuffer(position, options, onReady)]),
    )
    this.#store = options.store
  }

  accept(origin: TopicPartition, arrivals: readonly Arrival<Mark>[], nextOffset: bigint): void {
    this.#buffers.get(origin)?.accept(arrivals, nextOffset)
    this.#hasMoved = true
  }

  take(maxBytes: number): ReadyBatch | undefined {
    if (this.#ready.length === 0) {
      for (const { failure } of this.#buffers.values()) if (failure) throw failure
      if (!this.#hasMoved) return undefined
    }
    this.#hasMoved = false
    let count = 0
    let size = 0
    do size += this.#ready[count++]?.size ?? 0
    while (count < this.#ready.length && size < maxBytes)

    const units = this.#ready.splice(0, count)
    const byPartition = this.#byPartition(units)
    const parts = [...this.#buffers].map(([origin, buffer]) => ({
      origin,
      ...buffer.release(byPartition.get(origin) ?? []),
    }))
    return {
      units,
      positionsAfter: (unitCount) => {
        const applied = unitCount === units.length ? byPartition : this.#byPartition(units.slice(0, unitCount))
        return parts.map(({ origin, positionAfter }) => positionAfter(applied.get(origin)?.length ?? 0))
      },
      done: () => parts.forEach((part) => part.done()),
    }
  }

  needs(): Needs {
    // While anything is ready, it is the sink that is waited for, and writing makes room.
    const waiting = this.#ready.length > 0 ? [] : [...this.#buffers.values()].filter((buffer) => buffer.waitingFor)
    const waitingFor = waiting[0]?.waitingFor
    return { partitions: waiting.map((buffer) => buffer.origin), ...(waitingFor !== undefined && { waitingFor }) }
  }

  heldBytes(origin?: TopicPartition): number {
    if (origin) return this.#buffers.get(origin)?.heldBytes ?? 0
    return [...this.#buffers.values()].reduce((sum, buffer) => sum + buffer.heldBytes, 0)
  }

  spill(maxBytes: number): void {
    let excess = this.heldBytes() - maxBytes
    const open = [...this.#buffers.values()].flatMap((buffer) =>
      [...buffer.openGroups].map((group) => ({ buffer, group })),
    )
    for (const { buffer, group } of open.sort((one, other) => other.group.heldBytes - one.group.heldBytes)) {
      if (excess <= 0) return
      const bytes = group.heldBytes
      group.spill(this.#store)
      buffer.heldBytes -= bytes
      excess -= bytes
    }
  }

  endOffsets(): void {
    // It never asks for them.
  }

  #byPartition(groups: readonly Group[]): Map<TopicPartition, Group[]> {
    const byPartition = new Map<TopicPartition, Group[]>([...this.#buffers.keys()].map((origin) => [origin, []]))
    for (const group of groups) byPartition.get(group.origin)?.push(group)
    return byPartition
  }
}
