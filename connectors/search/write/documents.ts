import type { SinkContext } from '../../../sdk/index.ts'
import { deleteLine } from '../actions.ts'
import type { Options } from '../options.ts'
import { textOf, type Item, type PlainTarget } from '../target.ts'
import { Indexes } from './indexes.ts'
import type { LaneFlow } from './lane-flow.ts'
import type { LaneHooks, Lanes } from './lanes.ts'
import { PackedBulk, type BulkMemory } from './packed-bulk.ts'
import { placeOf, type RecordWrite } from './records.ts'
import { scan } from './stored.ts'

/**
 * Deletes each document at the version that it has. Delete-by-query would leave a tombstone one version higher, and
 * after a replay that would shut out the rows that followed the truncate.
 */
export async function deleteMatching(lanes: Lanes, index: string, query: object): Promise<void> {
  for await (const hits of scan(lanes.api, index, query, false)) {
    await lanes.maintain(
      hits.map(({ address, version }) => ({ key: address.id, data: deleteLine(address, [version, 'external_gte']) })),
    )
  }
}

/** Writes plain records and Debezium's changes. */
export class DocumentWriter {
  /** Few enough that their objects die young. */
  readonly chunkRecords = 1000
  readonly #indexes: Indexes
  readonly #context: SinkContext
  /** Held weakly between writes, so that an idle sink keeps none. */
  #spares: WeakRef<BulkMemory[]> | undefined

  constructor(options: Options, context: SinkContext) {
    this.#indexes = new Indexes(options, context.log)
    this.#context = context
  }

  async write(chunks: AsyncIterable<readonly Item[]>, lanes: Lanes, hooks: LaneHooks<RecordWrite>): Promise<void> {
    const spares = this.#spares?.deref() ?? []
    this.#spares = new WeakRef(spares)
    const flow = lanes.open(hooks, () => new PackedBulk(spares))
    let writes: RecordWrite[] = []
    try {
      for await (const records of chunks) {
        // The last write stays in hand: it may be the first half of a key change that the chunks have cut in two.
        await flow.add(writes.slice(0, -1))
        writes = await this.#gather(writes.slice(-1), records, lanes, flow)
      }
      await flow.drain(writes)
    } finally {
      await flow.settle()
    }
  }

  /** Adds the records to the writes in hand. It sends only what must come before one of them, and gives the rest. */
  async #gather(
    inHand: RecordWrite[],
    records: readonly Item[],
    lanes: Lanes,
    flow: LaneFlow<RecordWrite>,
  ): Promise<RecordWrite[]> {
    let writes = inHand
    for (const record of records as readonly Item<PlainTarget>[]) {
      const { target, key, data } = record
      if (target.kind === 'document') {
        if (!this.#indexes.isReady(target)) await this.#indexes.prepare(lanes.api, target)
        const removal = target.hasMoved ? writes.at(-1) : undefined
        if (target.kept && removal && record.transaction && removal.record.transaction === record.transaction) {
          // The two ids may take different lanes, and the old document must outlive the writing of the new one.
          await flow.drain(writes.slice(0, -1))
          await flow.drain([{ record, key, data, merge: { fields: target.kept, formerId: removal.key } }])
          writes = [removal]
        } else {
          writes.push(target.kept ? { record, key, data, merge: { fields: target.kept } } : { record, key, data })
        }
      } else if (target.kind === 'truncate') {
        await flow.drain(writes)
        writes = []
        this.#context.waitingFor(`${target.destination.name} to be emptied`)
        await deleteMatching(lanes, target.destination.name, { match_all: {} })
      } else {
        this.#context.count('invalid_records_dropped')
        this.#context.log.warn(`Passing over the record at ${placeOf(record)}. ${textOf(data)}`)
      }
    }
    return writes
  }
}
