import type { TransactionConfig } from '../config.ts'
import type { Marking } from '../contract.ts'
import { Kind } from './mark.ts'
import type { Mark } from './mark.ts'
import { packMarks, unpackMarks } from './packing.ts'
import type { PackedMarks } from './packing.ts'
import { readMark } from './read-mark.ts'

/** Debezium's transaction metadata: BEGIN and END markers in one topic, and a `transaction` block on each change. */
export function debeziumMarking(config: TransactionConfig): Marking<Mark> {
  const transactionTopic = config['transaction.topic'] ?? ''
  return {
    read: (record) => readMark(record, transactionTopic),
    // A resent tombstone could follow the row's next insert. The delete event before it does the work.
    isData: ({ kind }) => kind === Kind.row || kind === Kind.snapshot || kind === Kind.solo || kind === Kind.loose,
    pack: packMarks,
    unpack: (packed) => unpackMarks(packed as PackedMarks),
  }
}
