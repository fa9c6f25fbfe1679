import { chunksOf, type StoredRecord } from '../kafka/index.ts'
import { errorFrom } from '../pipeline/fault-error.ts'
import type { SinkLoan } from '../task/contract.ts'
import type { Arrival } from '../transactions/contract.ts'

/** How many records go to a thread together. */
export const RECORDS_AT_ONCE = 200

/** Takes records through the connector's converters, transforms and encoder. One that cannot be read has a failure. */
export async function encodeRecords(
  { pipeline, signal }: SinkLoan,
  records: readonly StoredRecord[],
): Promise<Arrival[]> {
  const results = await pipeline.process(chunksOf(records), signal)
  return results.flatMap((result, index): Arrival[] => {
    const { topic, partition, offset, timestamp } = records[index] as StoredRecord
    const origin = { topic, partition }
    const { obstacle: fault } = result
    if (!fault) return pipeline.unpack(result, origin)
    if (fault.kind === 'retriable') throw errorFrom(fault)
    const failure = { stage: 'VALUE_CONVERTER', plugin: 'converter', fault } as const
    return [
      { origin, offset, timestamp, mark: null, outputs: [], failure, fate: 'filtered', endsBatch: false, size: 0 },
    ]
  })
}
