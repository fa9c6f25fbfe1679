import type { TransactionFormat } from '../../sdk/index.ts'
import { formatOf } from './config.ts'
import { DebeziumSequencer } from './debezium/sequencer.ts'
import { FabricSequencer } from './sources/fabric/sequencer.ts'
import { PassThrough } from './pass-through.ts'
import type { Sequencer, SequencerOptions } from './contract.ts'

export { formatOf, skippedRecords, transactionConfig } from './config.ts'
export type { TransactionConfig } from './config.ts'
export type { Notice, SequencerOptions } from './contract.ts'
export { createMarking } from './markings.ts'

/** Each format lives in a folder of its own. */
const SEQUENCERS: Record<TransactionFormat, new (options: SequencerOptions) => Sequencer> = {
  debezium: DebeziumSequencer,
  fabric: FabricSequencer,
}

/** Throws a `FatalError` if the topics form no layout that gives an order. */
export function createSequencer(options: SequencerOptions): Sequencer {
  const format = formatOf(options.config)
  return format === null ? new PassThrough(options.positions) : new SEQUENCERS[format](options)
}
