import { BadRecordError } from '../../sdk/index.ts'

// A struct has every field of its schema, so a long list of `{}` under a wide schema would fill the heap. Reading a
// record never waits, so one allowance serves a whole thread.
const FREE_FIELDS = 1_000_000
const FIELDS_A_BYTE = 2

let allowance = FREE_FIELDS

/** Starts the allowance of one record. */
export function allowAbsentFields(recordLength: number): void {
  allowance = FREE_FIELDS + FIELDS_A_BYTE * recordLength
}

/** Accounts for fields that a struct gets though the record does not spell them out. */
export function countAbsentFields(count: number): void {
  allowance -= count
  if (allowance < 0) throw new BadRecordError('The record unpacks to far more values than its size can hold')
}
