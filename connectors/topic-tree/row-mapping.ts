import type { Operation } from '../../sdk/index.ts'
import { RETAINED, type OnRefused } from './broker.ts'
import type { Change } from './encoder.ts'
import type { KeptValues } from './kept-values.ts'
import type { Mapping } from './mapping.ts'
import { RETAINED_JSON, type Outlet, type Update } from './outlet.ts'

function updateFor({ target, key }: Change, value: Update['value'], properties = RETAINED_JSON): Update {
  const { name, path } = target
  const operation = target.operation as Operation
  if (operation === 'truncate') return { name, path, operation, key: null, value: null, properties }
  return { name, path: `${path}/${key}`, operation, key, value, properties }
}

/** A topic for each row, which gets every change. */
export class RowMapping implements Mapping {
  readonly #outlet: Outlet
  readonly #kept: KeptValues
  /** A key change's delete. It waits for the next change, so that no crash finds the row in neither place. */
  #heldRemoval: { readonly change: Change; readonly onRefused: OnRefused } | undefined

  constructor(outlet: Outlet, kept: KeptValues) {
    this.#outlet = outlet
    this.#kept = kept
  }

  apply(change: Change, onRefused: OnRefused): Promise<void> | undefined {
    const { kept, isKeyChange, operation } = change.target
    if (kept || isKeyChange || this.#heldRemoval) return this.#applyWithHistory(change, onRefused)
    return this.#outlet.send(updateFor(change, operation === 'delete' ? null : change.data), onRefused)
  }

  async endBatch(): Promise<void> {
    const held = this.#heldRemoval
    this.#heldRemoval = undefined
    if (held) await this.#outlet.send(updateFor(held.change, null), held.onRefused)
  }

  async #applyWithHistory(change: Change, onRefused: OnRefused): Promise<void> {
    const { kept, isKeyChange, formerKey, operation, path } = change.target
    const rowAt = async (key: string): Promise<string | undefined> =>
      (await this.#outlet.retained.read(`${path}/${key}`))?.payload.toString()
    const held = this.#heldRemoval?.change
    const isOtherHalf = held?.target.path === path && held.key === formerKey && held.key !== change.key
    if (!isOtherHalf) await this.endBatch()

    if (isKeyChange) {
      this.#kept.noteMoved(change, await rowAt(change.key))
      this.#heldRemoval = { change, onRefused }
      return
    }
    const value = kept ? await this.#kept.complete(change, rowAt) : operation === 'delete' ? null : change.data
    await this.#outlet.send(updateFor(change, value), onRefused)
    await this.endBatch()
  }
}

const PASSING = Object.freeze({ retain: false })

/** The same topics, holding events as they were received. Live subscribers see a delete, and then its topic clears. */
export class RawMapping implements Mapping {
  readonly #outlet: Outlet

  constructor(outlet: Outlet) {
    this.#outlet = outlet
  }

  apply(change: Change, onRefused: OnRefused): Promise<void> | undefined {
    if (change.target.operation === 'delete') return this.#delete(change, onRefused)
    return this.#outlet.send(updateFor(change, change.data, RETAINED), onRefused)
  }

  endBatch(): Promise<void> {
    return Promise.resolve()
  }

  async #delete(change: Change, onRefused: OnRefused): Promise<void> {
    await this.#outlet.send(updateFor(change, change.data, PASSING), onRefused)
    await this.#outlet.send(updateFor(change, null, RETAINED), onRefused)
  }
}
