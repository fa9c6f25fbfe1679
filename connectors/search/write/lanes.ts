import { FatalError, type SinkContext } from '../../../sdk/index.ts'
import type { Api } from '../http/api.ts'
import type { BulkOptions } from '../options.ts'
import { BulkSender, type Outcomes } from './bulk-sender.ts'
import { WriteList, type Bulk, type Write } from './bulk.ts'
import { LaneFlow } from './lane-flow.ts'

export interface LaneHooks<W> extends Outcomes<W> {
  /** Gives what is to be sent for a bulk, once every earlier write of its keys is applied. */
  prepare?(bulk: Bulk<W>): Promise<Bulk<W>>
}

/** Sends writes in bulks, several at a time. */
export class Lanes {
  readonly api: Api
  readonly #options: BulkOptions
  readonly #context: SinkContext

  constructor(api: Api, options: BulkOptions, context: SinkContext) {
    this.api = api
    this.#options = options
    this.#context = context
  }

  /** For writes that come a few at a time. */
  open<W extends Write>(hooks: LaneHooks<W>, newBulk: () => Bulk<W>): LaneFlow<W> {
    const newSend = (): ((bulk: Bulk<W>) => Promise<void>) => {
      const sender = new BulkSender(this.api, hooks, this.#context, this.#options.pipeline)
      return async (bulk) => sender.send((await hooks.prepare?.(bulk)) ?? bulk)
    }
    return new LaneFlow(this.#options, newSend, newBulk)
  }

  /** Even when it throws, no request is still under way that could land on top of a later write. */
  write<W extends Write>(writes: readonly W[], hooks: LaneHooks<W>): Promise<void> {
    return this.open(hooks, () => new WriteList<W>()).drain(writes)
  }

  /** For the sink's own writes to stored documents, which no record can be blamed for. A newer document stays. */
  maintain(writes: readonly Write[]): Promise<void> {
    return this.write(writes, {
      outdated: () => undefined,
      rejected: (_, error) => {
        throw new FatalError(error.message, { hint: "Check the index's mapping: it refuses a document that it holds." })
      },
    })
  }
}
