import { FatalError, type Provenance } from '../../sdk/index.ts'
import { errorFrom } from '../pipeline/fault-error.ts'
import type { RecordFailure, Unit } from '../transactions/contract.ts'
import { Pacer } from './pacer.ts'
import { describeRecord } from './partition-key.ts'

export interface BadRecord extends Provenance {
  readonly timestamp: number | null
  readonly failure: RecordFailure
  /** If it is a source transaction, all of it goes the way of the record. */
  readonly unit: Unit | undefined
}

const GENERAL_HINT =
  'Remove the cause and restart the task. If the record itself is malformed, errors.tolerance=all skips it, ' +
  'and the target then loses its data.'

/** A bad record under `errors.tolerance=none`. */
export class IntolerableRecord extends FatalError {
  readonly record: BadRecord

  constructor(record: BadRecord) {
    const { origin, offset, transaction, failure } = record
    const within = transaction ? `, in source transaction ${transaction.id},` : ''
    super(
      `The record at ${describeRecord(origin, offset)}${within} failed at ${failure.stage} in ${failure.plugin}: ` +
        failure.fault.message,
      {
        cause: errorFrom(failure.fault),
        hint: (failure.fault.kind === 'bad-record' ? failure.fault.hint : undefined) ?? GENERAL_HINT,
      },
    )
    this.record = record
  }
}

/** The records that failed in the threads, in order: every loose one, and the first of each source transaction. */
export async function failedInThreads(units: readonly Unit[]): Promise<BadRecord[]> {
  const failed: BadRecord[] = []
  const pacer = new Pacer()
  for (const unit of units) {
    pieces: for (const piece of unit.pieces()) {
      for (const { origin, offset, timestamp, failure } of piece) {
        if (!failure) continue
        failed.push({ origin, offset, timestamp, failure, transaction: unit.transaction, unit })
        if (unit.transaction) break pieces
      }
      if (pacer.isDueAfter(piece.length)) await pacer.rest()
    }
  }
  return failed
}
