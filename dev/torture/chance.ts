import { createHash } from 'node:crypto'
import { seededRandom } from '../bench/streams/random.ts'

/** Repeatable choices. Each purpose has a sequence of its own, which the timing of the others cannot disturb. */
export class Chance {
  readonly #below: (bound: number) => number

  constructor(seed: number, purpose: string) {
    this.#below = seededRandom(createHash('sha256').update(`${seed} ${purpose}`).digest().readInt32BE() || 1)
  }

  /** A whole number. Both ends are included. */
  between(least: number, most: number): number {
    return least + this.#below(most - least + 1)
  }

  pick<T>(items: readonly T[]): T {
    return items[this.#below(items.length)] as T
  }

  /** Deals the items for ever, each once before any comes again. */
  *deal<T>(items: readonly T[]): Generator<T, never> {
    while (true) {
      const left = [...items]
      while (left.length > 0) yield* left.splice(this.#below(left.length), 1)
    }
  }
}
