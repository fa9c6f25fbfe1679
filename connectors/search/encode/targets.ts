import { stepTargets, type ChangeStep, type SourceTable, type StepDetails } from '../../../sdk/index.ts'
import type { Destination } from '../options.ts'
import type { DocumentTarget, Properties } from '../target.ts'

type Targets = (action: ChangeStep['action'], details?: StepDetails) => DocumentTarget

const UNMAPPED: Properties = {}

/** Hands out one target object for the many records that go to one place with one schema. */
export class Place {
  readonly destination: Destination
  readonly #table: SourceTable | null
  readonly #targets = new WeakMap<Properties, Targets>()
  readonly #unrouted = new WeakMap<DocumentTarget, DocumentTarget>()

  /** @param table Of the changes that go there. */
  constructor(destination: Destination, table: SourceTable | null = null) {
    this.destination = destination
    this.#table = table
  }

  target(properties: Properties | null, action: ChangeStep['action'] = 'put', details?: StepDetails): DocumentTarget {
    let targets = this.#targets.get(properties ?? UNMAPPED)
    if (!targets) {
      const { destination } = this
      targets = stepTargets(destination.name, this.#table, (step) => ({
        kind: 'document',
        destination,
        properties,
        step,
      }))
      this.#targets.set(properties ?? UNMAPPED, targets)
    }
    return targets(action, details)
  }

  unrouted(target: DocumentTarget): DocumentTarget {
    const unrouted = this.#unrouted.get(target) ?? { ...target, isUnrouted: true }
    this.#unrouted.set(target, unrouted)
    return unrouted
  }
}
