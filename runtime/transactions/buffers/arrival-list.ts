import type { Arrival, Arrivals } from '../contract.ts'

/**
 * Holds records by their places in their chunks, and makes an object of one only when it is asked for. Records are held
 * through many garbage collections, whose cost is by the object.
 */
export class ArrivalList<Mark> implements Arrivals<Mark> {
  /** The record itself, where it has no chunk. */
  readonly #holders: (Arrivals<Mark> | Arrival<Mark>)[] = []
  readonly #indexes: number[] = []

  static of<Mark>(arrivals: readonly Arrival<Mark>[]): ArrivalList<Mark> {
    const list = new ArrivalList<Mark>()
    for (const arrival of arrivals) list.push(arrival)
    return list
  }

  get length(): number {
    return this.#indexes.length
  }

  push(arrival: Arrival<Mark>): void {
    const { chunk } = arrival
    this.#holders.push(chunk ?? arrival)
    this.#indexes.push(chunk ? (arrival.index as number) : -1)
  }

  at(position: number): Arrival<Mark> {
    const holder = this.#holders[position]
    const index = this.#indexes[position] as number
    return index < 0 ? (holder as Arrival<Mark>) : (holder as Arrivals<Mark>).at(index)
  }

  slice(from = 0, to = this.length): Arrival<Mark>[] {
    const arrivals = new Array<Arrival<Mark>>(to - from)
    for (let position = from; position < to; position++) arrivals[position - from] = this.at(position)
    return arrivals
  }
}
