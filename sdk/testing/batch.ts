import { fail } from 'node:assert'
import { Exclusions, UnitBatch } from '../host/unit-batch.ts'
import type { Batch, Checkpoint, Provenance } from '../index.ts'
import type { Sendable } from './records.ts'

/** Small, so that transactions run on from one piece into the next. */
const RECORDS_PER_CHUNK = 7

export type DeadLetter<Unit> = (unit: Unit, error: unknown) => Promise<void>

/** The worker's own batch, and what the kit needs to know of it. */
export interface TestBatch {
  readonly batch: Batch<Provenance>
  /** What the encoder gave for it. */
  readonly outputs: readonly object[]
  /** Calls to `reject` that have not ended. */
  pendingRejections: number
}

/** @param encoded For each unit, the outputs of each of its records. */
export function testBatch<Unit extends Sendable>(
  encoded: ReadonlyMap<Unit, readonly (readonly object[])[]>,
  checkpoint: Checkpoint,
  deadLetter: DeadLetter<Unit>,
): TestBatch {
  const exclusions = new Exclusions()
  const units = [...encoded].map(([{ transaction, changes }, outputs]) => {
    const pieces = changes.map(({ record: { origin, offset, timestamp } }, at) => [
      { origin, offset, timestamp, outputs: outputs[at] ?? [], size: 1 },
    ])
    return { transaction, pieces: () => pieces }
  })
  const has = ({ changes }: Unit, { origin, offset }: Provenance): boolean =>
    changes.some(({ record }) => record.offset === offset && record.origin === origin)

  async function reject(record: Provenance, error: unknown): Promise<void> {
    const unit = [...encoded.keys()].find((one) => has(one, record))
    test.pendingRejections++
    try {
      await deadLetter(unit ?? fail("reject() was given an object that is not one of the batch's records"), error)
      exclusions.add(record)
    } finally {
      test.pendingRejections--
    }
  }

  const test: TestBatch = {
    outputs: [...encoded.values()].flat(2),
    pendingRejections: 0,
    batch: new UnitBatch<object>({
      units,
      exclusions,
      present: (output, { origin, offset }, transaction) => ({ ...output, origin, offset, transaction }),
      chunkBytes: RECORDS_PER_CHUNK,
      checkpoint: () => checkpoint,
      reject,
      onChunk: () => undefined,
    }),
  }
  return test
}
