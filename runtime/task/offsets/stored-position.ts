import { FatalError, type CheckpointEntry, type OffsetChange, type TopicPartition } from '../../../sdk/index.ts'
import type { CommittedOffset, EpochOffset } from '../../kafka/index.ts'

/** The version of both stored forms below. It is also the tag that marks a group's commit as ours. */
const FORMAT = 1

/** One partition's progress, as it is stored. */
export interface StoredPosition {
  /** `null` after a reset. */
  readonly offset: bigint | null
  readonly topicId: string | null
  /** How far the log had been read, which may be beyond `offset`. It shows whether Kafka has lost records since. */
  readonly readTo?: EpochOffset | undefined
  /** The sequencer's own data. */
  readonly memory?: unknown
  /** Only in a checkpoint: names the last dead letter from the partition whose replay is in the target. */
  readonly replayed?: string | undefined
}

export const NOWHERE: StoredPosition = { offset: null, topicId: null }

/** Who made a group's commit: someone else; we, beside a sink's checkpoint; or we, as the only record. */
export type CommitKind = 'foreign' | 'copy' | 'own'

interface Stored {
  readonly penstock?: unknown
  readonly offset?: unknown
  readonly copy?: unknown
  readonly topicId?: string | null
  readonly readTo?: { readonly offset: string; readonly epoch: number } | undefined
  readonly memory?: unknown
  readonly replayed?: string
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

const readToText = ({ readTo }: StoredPosition): Stored['readTo'] =>
  readTo && { offset: readTo.offset.toString(), epoch: readTo.epoch }

const readToOf = (stored: Stored | undefined): Pick<StoredPosition, 'readTo'> =>
  stored?.readTo ? { readTo: { offset: BigInt(stored.readTo.offset), epoch: stored.readTo.epoch } } : {}

export function toCheckpointEntry({ topic, partition }: TopicPartition, position: StoredPosition): CheckpointEntry {
  const { offset, topicId, memory, replayed } = position
  const readTo = readToText(position)
  const state = JSON.stringify({
    penstock: FORMAT,
    offset: offset?.toString() ?? null,
    topicId,
    readTo,
    memory,
    replayed,
  })
  return { topic, partition, state }
}

export function fromCheckpointEntry({ topic, partition, state }: CheckpointEntry): StoredPosition {
  const stored = parse(state)
  const { offset, topicId = null, memory, replayed } = stored ?? {}
  const rest = { topicId, memory, ...(replayed !== undefined && { replayed }) }
  if (offset === null) return { offset, ...rest }
  if (typeof offset === 'string' && /^\d+$/.test(offset))
    return { offset: BigInt(offset), ...readToOf(stored), ...rest }
  throw new FatalError(`The sink's checkpoint for topic ${topic}, partition ${partition} cannot be read`, {
    hint: "Restore it, or stop the connector and set or reset the connector's offsets.",
  })
}

/** Empty also for an entry that cannot be read, since that must not keep an operator from resetting it. */
export function readableEntry(entry: CheckpointEntry | undefined): StoredPosition {
  try {
    return entry ? fromCheckpointEntry(entry) : NOWHERE
  } catch {
    return NOWHERE
  }
}

/** @param entry What the sink's checkpoint had for the partition. */
export function offsetChange(
  { topic, partition }: TopicPartition,
  entry: CheckpointEntry | undefined,
  next: StoredPosition,
): OffsetChange {
  const { offset, topicId } = readableEntry(entry)
  const isSameTopic = topicId === null || next.topicId === null || topicId === next.topicId
  // After a reset the topic's id is all that is left, and the partition stands at its beginning.
  const from = offset ?? (topicId === null ? null : 0n)
  return { topic, partition, from: isSameTopic ? from : null, to: next.offset ?? 0n }
}

export function toCommit(
  { topic, partition }: TopicPartition,
  position: StoredPosition & { readonly offset: bigint },
  kind: Exclude<CommitKind, 'foreign'>,
): CommittedOffset {
  const { offset, topicId, memory } = position
  const tag = {
    penstock: FORMAT,
    ...(kind === 'copy' ? { copy: true } : { topicId, readTo: readToText(position), memory }),
  }
  return { topic, partition, offset, metadata: JSON.stringify(tag) }
}

export function fromCommit({ offset, metadata }: CommittedOffset): StoredPosition & { readonly kind: CommitKind } {
  const tag = parse(metadata)
  const kind = !tag ? 'foreign' : tag.copy === true ? 'copy' : 'own'
  return { kind, offset, topicId: tag?.topicId ?? null, ...readToOf(tag), memory: tag?.memory }
}
