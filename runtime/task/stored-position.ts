import { FatalError, type CheckpointEntry, type TopicPartition } from '../../sdk/index.ts'
import type { CommittedOffset } from '../kafka/index.ts'

/** The version of both stored forms below. It is also the tag that marks a group's commit as ours. */
const FORMAT = 1

/** One partition's progress, as it is stored. */
export interface StoredPosition {
  /** `null` after a reset. */
  readonly offset: bigint | null
  readonly topicId: string | null
  /** The sequencer's own data. */
  readonly memory?: unknown
}

/** Who made a group's commit: someone else; we, beside a sink's checkpoint; or we, as the only record. */
export type CommitKind = 'foreign' | 'copy' | 'own'

interface Stored {
  readonly penstock?: unknown
  readonly offset?: unknown
  readonly copy?: unknown
  readonly topicId?: string | null
  readonly memory?: unknown
}

function parse(text: string): Stored | undefined {
  let stored: Stored | null
  try {
    stored = JSON.parse(text) as Stored | null
  } catch {
    return undefined
  }
  if (stored?.penstock === undefined) return undefined
  if (stored.penstock === FORMAT) return stored
  throw new FatalError(`The stored offsets are in format ${JSON.stringify(stored.penstock)}, and this is ${FORMAT}`, {
    hint: 'Run the release of Penstock that stored them, or a later one.',
  })
}

export function toCheckpointEntry({ topic, partition }: TopicPartition, position: StoredPosition): CheckpointEntry {
  const { offset, topicId, memory } = position
  const state = JSON.stringify({ penstock: FORMAT, offset: offset?.toString() ?? null, topicId, memory })
  return { topic, partition, state }
}

export function fromCheckpointEntry({ topic, partition, state }: CheckpointEntry): StoredPosition {
  const { offset, topicId = null, memory } = parse(state) ?? {}
  if (offset === null) return { offset, topicId, memory }
  if (typeof offset === 'string' && /^\d+$/.test(offset)) return { offset: BigInt(offset), topicId, memory }
  throw new FatalError(`The sink's checkpoint for topic ${topic}, partition ${partition} cannot be read`, {
    hint: "Restore it, or stop the connector and set or reset the connector's offsets.",
  })
}

export function toCommit(
  { topic, partition }: TopicPartition,
  { offset, topicId, memory }: StoredPosition & { readonly offset: bigint },
  kind: Exclude<CommitKind, 'foreign'>,
): CommittedOffset {
  const tag = kind === 'copy' ? { penstock: FORMAT, copy: true } : { penstock: FORMAT, topicId, memory }
  return { topic, partition, offset, metadata: JSON.stringify(tag) }
}

export function fromCommit({ offset, metadata }: CommittedOffset): StoredPosition & { readonly kind: CommitKind } {
  const tag = parse(metadata)
  const kind = !tag ? 'foreign' : tag.copy === true ? 'copy' : 'own'
  return { kind, offset, topicId: tag?.topicId ?? null, memory: tag?.memory }
}
