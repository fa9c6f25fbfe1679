import type { TopicPartition } from '../../sdk/index.ts'
import type { Arrival, Needs, Position, Release, Sequencer, Unit } from './sequencer.ts'

class LooseRecord implements Unit {
  readonly transaction = null
  readonly arrival: Arrival

  constructor(arrival: Arrival) {
    this.arrival = arrival
  }

  pieces(): Iterable<readonly Arrival[]> {
    return [[this.arrival]]
  }
}

interface Run {
  readonly origin: TopicPartition
  readonly arrivals: readonly Arrival[]
  readonly nextOffset: bigint
  readonly size: number
}

const NO_NEEDS: Needs = { partitions: [] }

/** The sequencer for no transaction format: every record is a unit, and goes on in the order in which it arrived. */
export class PassThrough implements Sequencer {
  readonly #resumeOffsets: Map<TopicPartition, bigint>
  readonly #held = new Map<TopicPartition, number>()
  readonly #runs: Run[] = []
  #totalHeld = 0

  constructor(positions: readonly Position[]) {
    this.#resumeOffsets = new Map(positions.map(({ origin, resumeOffset }) => [origin, resumeOffset]))
  }

  accept(origin: TopicPartition, arrivals: readonly Arrival[], nextOffset: bigint): void {
    const size = arrivals.reduce((sum, arrival) => sum + arrival.size, 0)
    this.#runs.push({ origin, arrivals, nextOffset, size })
    this.#hold(origin, size)
  }

  take(maxBytes: number): Release | undefined {
    let count = 0
    for (let size = 0; count < this.#runs.length && size < maxBytes; count++) size += this.#runs[count]?.size ?? 0
    if (count === 0) return undefined

    const runs = this.#runs.splice(0, count)
    const units: LooseRecord[] = []
    for (const { origin, arrivals, nextOffset } of runs) {
      for (const arrival of arrivals) units.push(new LooseRecord(arrival))
      this.#resumeOffsets.set(origin, nextOffset)
    }
    return {
      units,
      positionsAfter: (unitCount) => {
        const offsets = new Map(this.#resumeOffsets)
        // By run, not by record: a batch that is split around its bad records asks once for every part.
        let start = units.length
        for (const { origin, arrivals } of runs.toReversed()) {
          start -= arrivals.length
          const unwritten = arrivals[Math.max(unitCount - start, 0)]
          if (unwritten) offsets.set(origin, unwritten.offset)
        }
        return [...offsets].map(([origin, resumeOffset]) => ({ origin, resumeOffset }))
      },
      done: () => {
        for (const { origin, size } of runs) this.#hold(origin, -size)
      },
    }
  }

  heldBytes(origin?: TopicPartition): number {
    return origin ? (this.#held.get(origin) ?? 0) : this.#totalHeld
  }

  needs(): Needs {
    return NO_NEEDS
  }

  endOffsets(): void {
    // It never asks for them.
  }

  spill(): void {
    // Whatever it holds is ready, so the sink frees it.
  }

  #hold(origin: TopicPartition, bytes: number): void {
    this.#held.set(origin, this.heldBytes(origin) + bytes)
    this.#totalHeld += bytes
  }
}
