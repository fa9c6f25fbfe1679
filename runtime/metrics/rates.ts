const WINDOW_SAMPLES = 5

type Counters = Readonly<Record<string, number>>

/** How fast counters have grown over the last few samples. */
export class Rates {
  readonly #samples: { readonly at: number; readonly counters: Counters }[] = []

  /** It keeps `counters`, which must not change afterwards. */
  sample(counters: Counters, now: number): void {
    this.#samples.push({ at: now, counters })
    if (this.#samples.length > WINDOW_SAMPLES) this.#samples.shift()
  }

  perSecond(event: string): number {
    const [first, last] = [this.#samples[0], this.#samples.at(-1)]
    if (!first || !last || last.at <= first.at) return 0
    return (((last.counters[event] ?? 0) - (first.counters[event] ?? 0)) * 1000) / (last.at - first.at)
  }
}
