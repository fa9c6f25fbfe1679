import { Exclusions, UnitBatch, type Presenter as PresenterOf } from '../../../sdk/host/unit-batch.ts'
import type { Batch, Checkpoint, Encoded, Provenance, SinkDefinition } from '../../../sdk/index.ts'
import { decodePlain } from '../../pipeline/plain-records.ts'

export { Exclusions, UnitBatch, type Tally } from '../../../sdk/host/unit-batch.ts'

export type Presenter = PresenterOf<Encoded>

const presentEncoded: Presenter = ({ target, key, data, needsParents }, { origin, offset }, transaction) => ({
  target,
  key,
  data,
  needsParents,
  origin,
  offset,
  transaction,
})

const presentPlain: Presenter = (output, { origin, offset }, transaction) =>
  decodePlain(output, { origin, offset, transaction })

export function presenterFor({ encoder }: Pick<SinkDefinition, 'encoder'>): Presenter {
  return encoder ? presentEncoded : presentPlain
}

/** A batch with no records, which only moves a sink's checkpoint. */
export function checkpointOnly(checkpoint: Checkpoint): Batch<Provenance> {
  return new UnitBatch({
    units: [],
    exclusions: new Exclusions(),
    present: presentEncoded,
    chunkBytes: Infinity,
    checkpoint: () => checkpoint,
    reject: () => Promise.reject(new Error('An empty batch has no record to reject')),
    onChunk: () => undefined,
  })
}
