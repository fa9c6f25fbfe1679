// The ways in which the sequencer stops a task. Each names what it found, and what the operator can do.
import { FatalError } from '../../sdk/index.ts'
import type { Front } from './buffers/partition.ts'
import { nameRecord } from './wait.ts'

const choice = (id: string, forcing: string): string =>
  `To go on without it, add ${id} to transaction.skip. To apply ${forcing}, add it to transaction.force. ` +
  'Either way, compare its tables with the source afterwards.'

export function lostEnd(row: Front): FatalError {
  const { id, source } = row.mark
  const message = `Transaction ${id} has rows, from ${nameRecord(row)}, but its END was lost: a later one ended`
  return new FatalError(source.noEndCause ? `${message}. ${source.noEndCause}` : message, {
    hint: choice(id, 'its rows, once you know that the source committed it'),
  })
}

export function neverWhole(id: string, flaw: string, hasHoles: boolean): FatalError {
  const cause = hasHoles
    ? 'Kafka has left out offsets where they would be, as it does after compaction (cleanup.policy=compact)'
    : 'Later rows are there, so these were removed by compaction or retention, or dropped by a transform at the source'
  return new FatalError(`Transaction ${id} can never be whole: ${flaw}. ${cause}`, {
    hint: `Keep Debezium's topics uncompacted. ${choice(id, 'the rows that are left')}`,
  })
}

export function uncountable(id: string, table: string): FatalError {
  return new FatalError(
    `The source restarted among equal rows of ${table} in transaction ${id}, and no count says how many there were`,
    { hint: choice(id, 'as few as there can have been') },
  )
}

export function cutShort(id: string, table: string): FatalError {
  return new FatalError(
    `The source restarted inside a COPY into ${table} in transaction ${id}. Before 3.7.1, Debezium then skips rows, and does not count them`,
    {
      hint: `Upgrade Debezium. Add ${id} to transaction.force to apply the rows that came, and take a new snapshot of ${table}.`,
    },
  )
}

export function overtaken(record: Front): FatalError {
  const { id } = record.mark
  return new FatalError(`Transaction ${id} turned up at ${nameRecord(record)} after a later one was applied`, {
    hint: `Raise transaction.order.wait.ms. ${choice(id, 'it out of order')}`,
  })
}

export function lateTruncate(record: Front): FatalError {
  return new FatalError(`The truncate at ${nameRecord(record)} arrived after later transactions were applied`, {
    hint: `Add ${nameRecord(record)} to transaction.skip, and remove the table's older rows by hand.`,
  })
}

export function undecidable(record: Front, why: string): FatalError {
  const { id } = record.mark
  return new FatalError(`Transaction ${id}, at ${nameRecord(record)}, may be new or may be a repeat: ${why}`, {
    hint: choice(id, 'it, perhaps a second time'),
  })
}

export function rewound(record: Front): FatalError {
  return new FatalError(
    `Record ${nameRecord(record)} is at a position that has been applied, but is newer than anything that has: ` +
      `the source database was restored or rebuilt`,
    { hint: "Bring the target in line with the source, then change the connector's offsets to clear its position." },
  )
}

export function secondSource(record: Front, known: string): FatalError {
  return new FatalError(`Record ${nameRecord(record)} is from the source ${record.mark.server}, not from ${known}`, {
    hint: "Two sources have no common order: give each a connector. If the source was renamed, change the connector's offsets.",
  })
}
