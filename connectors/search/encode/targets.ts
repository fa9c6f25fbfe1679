import type { Destination } from '../options.ts'
import type { DocumentTarget, Properties } from '../target.ts'

/** Names can be made of dates or of data, and so be new for ever. */
const MAX_REMEMBERED = 10_000

/** Remembers what `make` gives for each name. */
export class Memo<Value> {
  readonly #values = new Map<string, Value>()

  get(name: string, make: () => Value): Value {
    let value = this.#values.get(name)
    if (value === undefined) {
      if (this.#values.size >= MAX_REMEMBERED) this.#values.clear()
      this.#values.set(name, (value = make()))
    }
    return value
  }
}

/** Hands out one target object for the many records that go to one place with one schema. */
export class Place {
  readonly destination: Destination
  readonly #unmapped: DocumentTarget
  readonly #mapped = new WeakMap<Properties, DocumentTarget>()
  readonly #partial = new WeakMap<DocumentTarget, Memo<DocumentTarget>>()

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
    if (!partial) this.#partial.set(target, (partial = new Memo()))
    return partial.get(JSON.stringify([hasMoved, kept]), () => ({ ...target, kept, hasMoved }))
  }
}
