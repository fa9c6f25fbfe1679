import { perText } from '../../../sdk/index.ts'
import type { Destination } from '../options.ts'
import type { DocumentTarget, Properties } from '../target.ts'

/** Hands out one target object for the many records that go to one place with one schema. */
export class Place {
  readonly destination: Destination
  readonly #unmapped: DocumentTarget
  readonly #mapped = new WeakMap<Properties, DocumentTarget>()
  readonly #partial = new WeakMap<DocumentTarget, (gaps: string) => DocumentTarget>()

  constructor(destination: Destination) {
    this.destination = destination
    this.#unmapped = { kind: 'document', destination, properties: null }
  }

  target(properties: Properties | null): DocumentTarget {
    if (properties === null) return this.#unmapped
    let target = this.#mapped.get(properties)
    if (!target) this.#mapped.set(properties, (target = { ...this.#unmapped, properties }))
    return target
  }

  keeping(target: DocumentTarget, kept: readonly string[], hasMoved: boolean): DocumentTarget {
    let partial = this.#partial.get(target)
    if (!partial)
      this.#partial.set(target, (partial = perText((gaps) => ({ ...target, ...(JSON.parse(gaps) as object) }))))
    return partial(JSON.stringify({ kept, hasMoved }))
  }
}
