// The half of each format that runs in the threads. It is apart from the sequencers, so that no thread loads those.
import type { TransactionFormat } from '../../sdk/index.ts'
import { formatOf } from './config.ts'
import type { TransactionConfig } from './config.ts'
import { debeziumMarking } from './debezium/marking.ts'
import { marking as fabricMarking } from './sources/fabric/marking.ts'
import type { Marking } from './contract.ts'

const MARKINGS: Record<TransactionFormat, (config: TransactionConfig) => Marking> = {
  debezium: debeziumMarking,
  fabric: () => fabricMarking,
}

/** `null` for a config with no transaction format. */
export function createMarking(config: TransactionConfig): Marking | null {
  const format = formatOf(config)
  return format && MARKINGS[format](config)
}
