import type { Presenter as PresenterOf } from '../../../sdk/host/unit-batch.ts'
import type { Encoded, SinkDefinition } from '../../../sdk/index.ts'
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
