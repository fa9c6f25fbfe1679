// Reasons to roll a batch back and write it again in another way. None of them leaves the sink.
import type { Table } from '../database/catalog.ts'
import type { Item } from '../target.ts'

export interface Failure {
  readonly record: Item
  readonly error: Error
}

/** The batch can be written without these records. */
export class BadRecords extends Error {
  readonly failures: readonly Failure[]

  constructor(failures: readonly Failure[]) {
    super('Some records cannot be stored')
    this.failures = failures
  }
}

/** Someone has changed a table since we read its definition. */
export class TableChanged extends Error {}

/** Something has been learnt that bears on records earlier in the batch. */
export class StartOver extends Error {}

/** Rows that were taken to be new were there already, or the other way round. */
export class WrongGuess extends Error {
  readonly table: Table

  constructor(table: Table) {
    super('The table does not hold the rows that its changes imply')
    this.table = table
  }
}
