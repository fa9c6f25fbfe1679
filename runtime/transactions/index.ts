import type { TransactionFormat } from '../../sdk/index.ts'
import { hasHighWaterMarks } from './checkpoint.ts'
import { formatOf } from './config.ts'
import { DebeziumSequencer } from './sequencer.ts'
import { FabricSequencer } from './sources/fabric/sequencer.ts'
import { MaxwellSequencer } from './sources/maxwell/sequencer.ts'
import { PassThrough } from './pass-through.ts'
import type { Sequencer, SequencerOptions } from './contract.ts'

export { hasHighWaterMarks } from './checkpoint.ts'
export { formatOf, skippedRecords, transactionConfig } from './config.ts'
export type { Notice, SequencerOptions } from './contract.ts'
export { createMarking } from './markings.ts'

const SEQUENCERS: Record<TransactionFormat, new (options: SequencerOptions) => Sequencer> = {
  debezium: DebeziumSequencer,
  fabric: FabricSequencer,
  maxwell: MaxwellSequencer,
}

/** Throws a `FatalError` if the topics form no layout that gives an order. */
export function createSequencer(options: SequencerOptions): Sequencer {
  const format = formatOf(options.config)
  if (format !== null) return new SEQUENCERS[format](options)
  // What was applied while the connector had a transaction topic must not be applied again without one.
  return hasHighWaterMarks(options.positions) ? new DebeziumSequencer(options) : new PassThrough(options.positions)
}
