import { FatalError, type SinkContext } from '../../../sdk/index.ts'
import type { Api } from '../http/api.ts'
import type { BulkOptions } from '../options.ts'
import { BulkSender, type Outcomes, type Write } from './bulk.ts'

/** Fewer writes than this are not worth a request of their own. */
const LEAST_PER_LANE = 250

export interface LaneHooks<W> extends Outcomes<W> {
  /** Gives what is to be sent for a bulk's writes, once every earlier write of their keys is applied. */
  prepare?(writes: readonly W[]): Promise<readonly W[]>
}

function hashOf(key: string): number {
  let hash = 0x811c9dc5
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193)
  return hash >>> 8
}

function* bulksOf<W extends Write>(writes: readonly W[], { maxActions, maxBytes }: BulkOptions): Generator<W[]> {
  // Bulks of equal size, so that no round trip is spent on a small remainder.
  const count = Math.ceil(writes.length / Math.ceil(writes.length / maxActions))
  let bulk: W[] = []
  let size = 0
  for (const write of writes) {
    if (bulk.length >= count || (bulk.length > 0 && size + write.data.length > maxBytes)) {
      yield bulk
      bulk = []
      size = 0
    }
    bulk.push(write)
    size += write.data.length
  }
  if (bulk.length > 0) yield bulk
}

/** Keeps several bulks in flight. A key always takes the same lane, where bulks go one by one, so none overtakes. */
export class Lanes {
  readonly api: Api
  readonly #options: BulkOptions
  readonly #context: SinkContext

  constructor(api: Api, options: BulkOptions, context: SinkContext) {
    this.api = api
    this.#options = options
    this.#context = context
  }

  /** Even when it throws, no request is still under way that could land on top of a later write. */
  async write<W extends Write>(writes: readonly W[], hooks: LaneHooks<W>): Promise<void> {
    const { maxInFlight, maxActions } = this.#options
    const count = Math.min(maxInFlight, Math.ceil(writes.length / Math.min(maxActions, LEAST_PER_LANE)))
    const lanes = Array.from({ length: count }, (): W[] => [])
    for (const write of writes) lanes[hashOf(write.key) % count]?.push(write)

    const failures: unknown[] = []
    const run = async (lane: readonly W[]): Promise<void> => {
      const sender = new BulkSender(this.api, hooks, this.#context)
      for (const bulk of bulksOf(lane, this.#options)) {
        if (failures.length > 0) return
        await sender.send((await hooks.prepare?.(bulk)) ?? bulk)
      }
    }
    await Promise.all(lanes.map((lane) => run(lane).catch((error: unknown) => failures.push(error))))
    if (failures.length > 0) throw failures[0]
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
