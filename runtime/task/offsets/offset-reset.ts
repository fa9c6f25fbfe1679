// Where a partition starts when it has no offset, and what happens when Kafka no longer has the one that it had.
import { FatalError, RetriableError, type TopicPartition } from '../../../sdk/index.ts'
import { durationMs } from '../../config/consumer-keys.ts'
import type { LostPosition, OffsetAt, OffsetQuery, PartitionRead } from '../../kafka/index.ts'
import { formatOf } from '../../transactions/index.ts'
import { byPartition, describeRecord, partitionKey } from '../partition-key.ts'
import type { TaskScope } from '../task-scope.ts'

type Scope = Pick<TaskScope, 'client' | 'connector' | 'monitor' | 'log'>

/** Whether a start rests on `auto.offset.reset`, and so is stored at once: a restart may find another, or lack the key. */
export function isChosenStart({ connector }: Scope, offset: bigint): boolean {
  const reset = connector.consumer['auto.offset.reset']
  return reset !== null && (reset !== 'earliest' || offset > 0n)
}

/** Where `auto.offset.reset` puts the partitions, in their order. */
export async function startOffsets(
  { client, connector }: Scope,
  partitions: readonly TopicPartition[],
  signal: AbortSignal,
): Promise<OffsetAt[]> {
  const { 'auto.offset.reset': reset, 'isolation.level': isolation } = connector.consumer
  if (!partitions[0]) return []
  if (reset === 'none') {
    throw new FatalError(`Topic ${partitions[0].topic}, partition ${partitions[0].partition} has no offset`, {
      hint: "auto.offset.reset is none, so stop the connector and set the connector's offsets.",
    })
  }
  const query: OffsetQuery =
    reset === null || reset === 'earliest'
      ? { at: 'earliest' }
      : { at: reset === 'latest' ? reset : Date.now() - durationMs(reset), isolation }
  return client.listOffsets(partitions, query, signal)
}

/** The error that ends a session. If it is retriable, the next session moves the offset through `resetOffsets`. */
export function lostPositionError(scope: Scope, lost: LostPosition): Error {
  if (!mayReset(scope, lost)) return failure(lost)
  // The stored position may lie before the cut, and then the next session finds nothing to tell of.
  if (lost.cause === 'truncated') remark(scope, lost)
  return new RetriableError(describe(lost), { afterMs: 0 })
}

/** New offsets for the partitions whose own are gone, if the user has set `auto.offset.reset` to say so. */
export async function resetOffsets(
  scope: Scope,
  positions: readonly OffsetAt[],
  reads: readonly PartitionRead[],
  signal: AbortSignal,
): Promise<OffsetAt[]> {
  if (!isResetWanted(scope)) return []
  const { client } = scope
  const truncations = byPartition(await client.truncations(reads, signal))
  const starts = await client.listOffsets(positions, { at: 'earliest' }, signal)
  const ends = await client.listOffsets(positions, { at: 'latest', isolation: 'read_uncommitted' }, signal)
  const moved: OffsetAt[] = []
  const unplaced: OffsetAt[] = []
  for (const [index, position] of positions.entries()) {
    const { offset } = position
    const truncation = truncations.get(partitionKey(position))
    const isPastEnd = offset > (ends[index] as OffsetAt).offset
    if (!truncation && !isPastEnd && offset >= (starts[index] as OffsetAt).offset) continue
    const lost: LostPosition = {
      ...position,
      ...(truncation ? { cause: 'truncated', ...truncation } : { cause: 'out-of-range' }),
    }
    if (!mayReset(scope, lost) || (isPastEnd && remembersOffsets(scope))) throw failure(lost)
    remark(scope, lost)
    const at = truncation?.truncatedAt ?? null
    if (at === null) unplaced.push(position)
    else moved.push({ ...position, offset: at < offset ? at : offset })
  }
  return [...moved, ...(await startOffsets(scope, unplaced, signal))]
}

function isResetWanted({ connector }: Scope): boolean {
  return (connector.consumer['auto.offset.reset'] ?? 'none') !== 'none'
}

/** A sequencer would take other records at offsets that it has seen for ones that it has applied. */
function remembersOffsets({ connector }: Scope): boolean {
  return formatOf(connector.transactions) !== null
}

function mayReset(scope: Scope, { cause }: LostPosition): boolean {
  return isResetWanted(scope) && (cause === 'out-of-range' || (cause === 'truncated' && !remembersOffsets(scope)))
}

function remark({ monitor, log }: Scope, lost: LostPosition): void {
  const message = `${describe(lost)}. The task went on, as auto.offset.reset asks`
  log.warn(message)
  monitor.remark('offsets_reset', message)
}

function describe(lost: LostPosition): string {
  if (lost.cause !== 'truncated') {
    const what =
      lost.cause === 'topic-recreated'
        ? 'the topic was deleted and made again'
        : 'that offset is out of range, so records were lost to retention or the topic was cut or made again'
    return `Cannot go on from ${describeRecord(lost, lost.offset)}: ${what}`
  }
  const { topic, partition, truncatedAt, readTo } = lost
  const offsets = `${truncatedAt === null ? 'some offsets up' : `offsets ${truncatedAt}`} to ${readTo.offset - 1n}`
  return (
    `Kafka has lost records of topic ${topic}, partition ${partition}: its log was truncated, and no longer has what ` +
    `was read at ${offsets}, in leader epoch ${readTo.epoch} or before. Later records may be lost as well`
  )
}

function failure(lost: LostPosition): FatalError {
  if (lost.cause !== 'truncated') {
    return new FatalError(describe(lost), {
      hint: 'Nothing was skipped. Stop the connector, change or reset its offsets, and resume it.',
    })
  }
  const at = lost.truncatedAt === null ? 'the first that was lost' : `${lost.truncatedAt}`
  return new FatalError(describe(lost), {
    hint:
      'An unclean leader election or a lost disk does this. Stop the connector, set the offset of that partition to ' +
      `${at} unless it is lower already, and resume it. Then have the source send again what Kafka lost.`,
  })
}
