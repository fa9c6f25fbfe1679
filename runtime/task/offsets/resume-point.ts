import { FatalError, type Checkpoint, type TopicPartition } from '../../../sdk/index.ts'
import type { CommittedOffset } from '../../kafka/index.ts'
import { byPartition, partitionKey } from '../partition-key.ts'
import { fromCheckpointEntry, fromCommit, NOWHERE, type StoredPosition } from './stored-position.ts'

export interface ResumePoints {
  /** In the order of the partitions. The offset is `null` where nothing is stored. */
  readonly positions: readonly StoredPosition[]
  /** Whether they were taken over from elsewhere, and so must be stored as ours before the first write. */
  readonly areAdopted: boolean
}

/**
 * Decides where each partition goes on. The sink's checkpoint is the truth (G3), and our commits beside it are copies.
 * Any other commit was made later, by Java Connect or an operator's tool, and wins.
 *
 * @param checkpoint `null` for a sink that stores none.
 */
export function resumePoints(
  partitions: readonly TopicPartition[],
  commits: readonly CommittedOffset[],
  checkpoint: Checkpoint | null,
): ResumePoints {
  const commitByKey = byPartition(commits)
  const entryByKey = byPartition(checkpoint ?? [])
  const kinds = new Set<string>()
  const positions = partitions.map((partition) => {
    const given = commitByKey.get(partitionKey(partition))
    const commit = given && fromCommit(given)
    if (commit) kinds.add(commit.kind)
    if (commit && (checkpoint === null || commit.kind !== 'copy')) return commit
    const entry = entryByKey.get(partitionKey(partition))
    if (entry) return fromCheckpointEntry(entry)
    if (commit) throw missingCheckpoint(partition)
    return NOWHERE
  })
  if (!kinds.has('foreign')) return { positions, areAdopted: checkpoint !== null && kinds.has('own') }
  // What the sequencer remembers would drop the very records that someone has rewound to.
  return { positions: positions.map(({ offset, topicId, readTo }) => ({ offset, topicId, readTo })), areAdopted: true }
}

// Going on from the group's copy would leave a new target without the earlier rows; starting over could double them.
function missingCheckpoint({ topic, partition }: TopicPartition): FatalError {
  return new FatalError(
    `The target has no checkpoint for topic ${topic}, partition ${partition}, though this connector has written one. ` +
      'It is another target, or it has lost what it stored, as when a broker loses its retained messages',
    { hint: 'Stop the connector. Reset its offsets to fill the target anew, or set them to go on from there.' },
  )
}

export function refuseRecreatedTopic({ topic }: TopicPartition, stored: StoredPosition, topicId: string | null): void {
  if (stored.offset === null || stored.topicId === null || topicId === null || stored.topicId === topicId) return
  throw new FatalError(`The topic ${topic} was deleted and recreated, so the stored offsets belong to another topic`, {
    hint: 'Nothing was skipped. Stop the connector, reset its offsets, and resume it.',
  })
}
