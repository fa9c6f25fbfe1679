import { AssertionError, fail } from 'node:assert'
import { isDeepStrictEqual } from 'node:util'
import type { Checkpoint } from '../../index.ts'
import { checkpointAt, positionsIn } from '../checkpoints.ts'
import type { Trial } from '../trial.ts'
import type { Check } from './check.ts'

/** Opens the sink, gives what it claims, writes a batch with no records if there is a checkpoint, and closes it. */
async function visit(trial: Trial, checkpoint?: Checkpoint): Promise<(number | null)[]> {
  const owner = trial.newOwner()
  await owner.open()
  const claimed = (await owner.claim(trial.partitions)) ?? fail('An exactly-once sink needs claim()')
  if (checkpoint) await owner.write(await owner.prepare([], checkpoint))
  await owner.close()
  return positionsIn(trial.topic, claimed)
}

/** For sinks that store the checkpoint. */
export const ownershipChecks: readonly Check[] = [
  {
    id: 'checkpoint',
    promise: 'stores the checkpoint of a batch with no records, and leaves the partitions that it does not name',
    async run(trial: Trial): Promise<void> {
      await visit(trial, checkpointAt(trial.topic, 7))
      if (!isDeepStrictEqual(await visit(trial, checkpointAt(trial.topic, 3).slice(1)), [7, 7])) {
        fail('The checkpoint of a batch with no records was not stored, so offsets could not be changed')
      }
      if (!isDeepStrictEqual(await visit(trial), [7, 3])) {
        fail('A checkpoint must replace the entries of the partitions that it names, and leave the others')
      }
    },
  },
  {
    id: 'fence',
    promise: 'refuses the writes of an owner whose partitions another has claimed',
    async run(trial: Trial): Promise<void> {
      trial.produce(trial.rows(6, 4))
      await trial.deliver()
      const frozen = await trial.owner()
      trial.produce(trial.rows(6, 4))
      const staleBatch = await trial.prepare(frozen)
      trial.freeze()

      const refuseStaleWrite = async (): Promise<void> => {
        const isAccepted = await frozen.write(staleBatch).then(
          () => true,
          (error: unknown) => {
            if (error instanceof AssertionError) throw error
            return false
          },
        )
        if (isAccepted) fail("A former owner's write() resolved after another had called claim()")
        await trial.verify("After a former owner's write")
      }
      await trial.owner()
      await refuseStaleWrite()
      trial.produce(trial.rows(6, 4))
      await trial.deliver()
      await refuseStaleWrite()

      // The stale writes must have left the checkpoint alone too.
      await trial.giveUp()
      await trial.deliver()
    },
  },
]
