import type { TopicPartition } from '../../sdk/index.ts'
import type { Arrival, Needs, Position, ReadyBatch, Sequencer, Unit, UnreadArrivals } from './contract.ts'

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

class Chunk implements Unit {
  readonly transaction = null
  readonly origin: TopicPartition
  readonly arrivals: UnreadArrivals
  readonly nextOffset: bigint

  constructor(origin: TopicPartition, arrivals: UnreadArrivals, nextOffset: bigint) {
    this.origin = origin
    this.arrivals = arrivals
    this.nextOffset = nextOffset
  }

  pieces(): Iterable<readonly Arrival[]> {
    return [this.arrivals.read()]
  }
}

const NO_NEEDS: Needs = { partitions: [] }

/**
 * The sequencer for no transaction format: records go on in the order in which they arrived. They stay packed while they
 * wait, and a batch has a unit for each chunk until it is divided.
 */
export class PassThrough implements Sequencer {
  readonly #resumeOffsets: Map<TopicPartition, bigint>
  readonly #held = new Map<TopicPartition, number>()
  readonly #chunks: Chunk[] = []
  #totalHeld = 0

  constructor(positions: readonly Position[]) {
    this.#resumeOffsets = new Map(positions.map(({ origin, resumeOffset }) => [origin, resumeOffset]))
  }

  accept(origin: TopicPartition, arrivals: readonly Arrival[], nextOffset: bigint): void {
    const size = arrivals.reduce((sum, arrival) => sum + arrival.size, 0)
    this.acceptUnread(
      origin,
      { length: arrivals.length, size, read: () => arrivals, free: () => undefined },
      nextOffset,
    )
  }

  acceptUnread(origin: TopicPartition, arrivals: UnreadArrivals, nextOffset: bigint): void {
    this.#chunks.push(new Chunk(origin, arrivals, nextOffset))
    this.#hold(origin, arrivals.size)
  }

  take(maxBytes: number): ReadyBatch | undefined {
    let count = 0
    for (let size = 0; count < this.#chunks.length && size < maxBytes; count++) {
      size += this.#chunks[count]?.arrivals.size ?? 0
    }
    if (count === 0) return undefined

    const chunks = this.#chunks.splice(0, count)
    for (const { origin, nextOffset } of chunks) this.#resumeOffsets.set(origin, nextOffset)
    const units = chunks.filter(({ arrivals }) => arrivals.length > 0)
    const done = (): void => {
      for (const { origin, arrivals } of chunks) {
        this.#hold(origin, -arrivals.size)
        arrivals.free()
      }
    }
    return {
      units,
      positionsAfter: (count) => this.#positionsBefore(units.slice(count).map(({ arrivals }) => arrivals.read()[0])),
      divided: () => ({ ...this.#byRecord(units.map(({ arrivals }) => arrivals.read())), done }),
      done,
    }
  }

  heldBytes(origin?: TopicPartition): number {
    return origin ? (this.#held.get(origin) ?? 0) : this.#totalHeld
  }

  readyBytes(): number {
    return this.#totalHeld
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

  #byRecord(chunks: readonly (readonly Arrival[])[]): Omit<ReadyBatch, 'done'> {
    return {
      units: chunks.flatMap((arrivals) => arrivals.map((arrival) => new LooseRecord(arrival))),
      // By chunk, not by record: a batch that is split around its bad records asks once for every part.
      positionsAfter: (count) => {
        let start = 0
        return this.#positionsBefore(
          chunks.map((arrivals) => {
            const written = Math.max(count - start, 0)
            start += arrivals.length
            return arrivals[written]
          }),
        )
      },
    }
  }

  /** @param unwritten For each chunk in order, its first record that is not written, if there is one. */
  #positionsBefore(unwritten: readonly (Arrival | undefined)[]): Position[] {
    const offsets = new Map(this.#resumeOffsets)
    for (const arrival of unwritten.toReversed()) if (arrival) offsets.set(arrival.origin, arrival.offset)
    return [...offsets].map(([origin, resumeOffset]) => ({ origin, resumeOffset }))
  }

  #hold(origin: TopicPartition, bytes: number): void {
    this.#held.set(origin, this.heldBytes(origin) + bytes)
    this.#totalHeld += bytes
  }
}
