import type { Batch, SinkContext, SourceTransaction } from '../../../sdk/index.ts'
import { toleratesErrors, type Options } from '../options.ts'
import type { Item } from '../target.ts'
import type { Api } from '../http/api.ts'
import { WriteList } from './bulk.ts'
import type { LaneHooks } from './lanes.ts'
import { completeWrites, type MergingWrite } from './merge.ts'

export interface RecordWrite extends MergingWrite {
  readonly record: Item
}

export function placeOf({ origin, offset }: Item): string {
  return `offset ${offset} of ${origin.topic}:${origin.partition}`
}

/** Answers for the records of one batch when the server will not take their writes. */
export function recordHooks(
  api: Api,
  batch: Batch<Item>,
  options: Options,
  context: SinkContext,
): LaneHooks<RecordWrite> {
  const rejectedTransactions = new Set<SourceTransaction | null>()
  const keepsQuiet = options.skipsMalformed && !toleratesErrors(context.rawConfig)
  const reject = (record: Item, error: Error): Promise<void> => {
    if (record.transaction) rejectedTransactions.add(record.transaction)
    return batch.reject(record, error)
  }
  return {
    async prepare(bulk) {
      if (!bulk.hasMerges && rejectedTransactions.size === 0) return bulk
      const wanted = bulk.writes().filter(({ record }) => !rejectedTransactions.has(record.transaction))
      return new WriteList(await completeWrites(api, wanted))
    },
    async rejected({ record }, error) {
      context.count('documents_rejected')
      if (keepsQuiet) context.log.warn(`Skipping the record at ${placeOf(record)}. ${error.message}`)
      else await reject(record, error)
    },
    async outdated({ record }, error) {
      context.count('version_conflicts')
      if (options.onConflict === 'warn')
        context.log.warn(`The record at ${placeOf(record)} is no newer than its document`)
      if (options.onConflict === 'reject') await reject(record, error)
    },
  }
}
