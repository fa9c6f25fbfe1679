// The half of each format that runs in the threads. It is apart from the sequencers, so that no thread loads those.
import type { IndexedRecord, TransactionFormat } from '../../sdk/index.ts'
import { formatOf, type TransactionConfig } from './config.ts'
import type { Marking } from './contract.ts'
import { ColumnMarks, toColumns, type MarkColumns } from './marks/columns.ts'
import { BLANK_MARK, Kind, type Mark } from './marks/mark.ts'
import { readMark } from './marks/read.ts'
import { marking as fabricMarking } from './sources/fabric/marking.ts'
import { marking as maxwellMarking } from './sources/maxwell/marking.ts'

const asColumns = { pack: toColumns, unpack: (packed: unknown) => new ColumnMarks(packed as MarkColumns) }

function debeziumMarking(config: TransactionConfig): Marking<Mark> {
  return {
    ...asColumns,
    read: (record) => readMark(record, config),
    // A resent tombstone could follow the row's next insert. The delete event before it does the work.
    isData: ({ kind }) => kind === Kind.row || kind === Kind.snapshot || kind === Kind.event || kind === Kind.loose,
  }
}

/** With no transaction topic, marks serve only to tell repeats, so no record is refused for its mark. */
function lenientMarking(config: TransactionConfig): Marking<Mark> {
  const read = (record: IndexedRecord): Mark => {
    try {
      return readMark(record, config)
    } catch {
      return BLANK_MARK
    }
  }
  return { ...asColumns, read, salvage: () => BLANK_MARK, isData: () => true }
}

const MARKINGS: Record<TransactionFormat, (config: TransactionConfig) => Marking> = {
  debezium: debeziumMarking,
  fabric: () => fabricMarking,
  maxwell: () => maxwellMarking,
}

/**
 * `null` if records need no marks.
 *
 * @param hasHighWaterMarks Whether the checkpoint has them, as it does after `transaction.topic` has been taken out.
 */
export function createMarking(config: TransactionConfig, hasHighWaterMarks = false): Marking | null {
  const format = formatOf(config)
  if (format) return MARKINGS[format](config)
  return hasHighWaterMarks ? lenientMarking(config) : null
}
