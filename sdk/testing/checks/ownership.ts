import { AssertionError, fail } from 'node:assert'
import { isDeepStrictEqual } from 'node:util'
import { messageOf, type Checkpoint } from '../../index.ts'
import { checkpointAt, positionsIn } from '../checkpoints.ts'
import { crashesAfter } from '../disk.ts'
import type { Trial } from '../trial.ts'
import type { Check } from './check.ts'
import { loseEachReply, produceMore, warmUp } from './faults.ts'

const MOST_CHANGES_PER_WRITE = 60

/** Opens the sink, gives what it claims, writes a batch with no records if there is a checkpoint, and closes it. */
async function visit(trial: Trial, checkpoint?: Checkpoint): Promise<(number | null)[]> {
  const owner = trial.newOwner()
  await owner.open()
  const claimed = (await owner.claim(trial.partitions)) ?? fail('An exactly-once sink needs claim()')
  if (checkpoint) await owner.write(await owner.prepare([], checkpoint))
  await owner.close()
  return positionsIn(trial.topic, claimed)
}

/** Crashes a write before each of its changes to files in turn. Says whether it makes any. */
async function crashAtEachChange(trial: Trial): Promise<boolean> {
  for (let changes = 0; changes <= MOST_CHANGES_PER_WRITE; changes++) {
    produceMore(trial)
    const owner = await trial.owner()
    const batch = await trial.prepare(owner)
    const hasCrashed = await crashesAfter(changes, () => owner.write(batch))
    await trial.giveUp()
    await trial.deliver()
    await trial.verify('After a crash in the middle of a write')
    if (!hasCrashed) return changes > 0
  }
  return true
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
    id: 'atomic',
    promise: 'stores the checkpoint atomically with the records, wherever a write is cut short',
    async run(trial: Trial): Promise<void> {
      await warmUp(trial)
      if (trial.network.isUsed) return loseEachReply(trial)
      if (await crashAtEachChange(trial)) return
      fail(
        'Atomicity was not checked: the kit can cut a write short only behind setup.relay(), or in node:fs. ' +
          "Use one of them, or give except: ['atomic'] and test it yourself.",
      )
    },
  },
  {
    id: 'siblings',
    promise: 'lets the owners of different partitions write side by side, unless it is a single writer',
    async run(trial: Trial): Promise<void> {
      const { sink } = trial.driver
      if (sink.singleWriter?.(sink.config.parse(trial.rawConfig))) return
      const owners = trial.partitions.map((partition, taskId) => ({ partition, owner: trial.newOwner(taskId) }))
      for (const { partition, owner } of owners) {
        await owner.open()
        await owner.claim([partition])
      }
      for (const count of [6, 4]) {
        trial.produce(trial.rows(count, 4))
        for (const { partition, owner } of owners) {
          await owner.write(await trial.prepareShare(owner, partition.partition)).catch((error: unknown) => {
            const advice = 'Fence only the partitions that claim() is given, or declare singleWriter.'
            fail(`A task could not write after its sibling's claim(). ${advice} The sink threw: ${messageOf(error)}`)
          })
        }
        trial.position = trial.end
      }
      for (const { owner } of owners) await owner.close()
      // It resumes from both of their checkpoints.
      await trial.deliver()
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
