import { FatalError } from '../../sdk/index.ts'
import type { TransactionFormat } from '../../sdk/index.ts'
import { formatOf } from './config.ts'
import type { TransactionConfig } from './config.ts'
import { debezium } from './debezium/index.ts'
import { fabric } from './fabric/index.ts'
import type { Format, SequencerOptions } from './format.ts'
import type { Marking, Sequencer } from './sequencer.ts'

export { formatOf, skippedRecords, transactionConfig } from './config.ts'
export type { TransactionConfig } from './config.ts'
export type { Notice, SequencerOptions } from './format.ts'

const FORMATS: Partial<Record<TransactionFormat, Format>> = { debezium, fabric }

function formatFor(config: TransactionConfig): Format {
  const name = formatOf(config)
  const format = name === null ? undefined : FORMATS[name]
  if (format === undefined) throw new FatalError(`There is no transaction format named ${String(name)}`)
  return format
}

/** For a config that has a transaction format. */
export function createMarking(config: TransactionConfig): Marking {
  return formatFor(config).createMarking(config)
}

/** For a config that has a transaction format. Throws a `FatalError` if the topics form no layout that gives an order. */
export function createSequencer(options: SequencerOptions): Sequencer {
  return formatFor(options.config).createSequencer(options)
}
