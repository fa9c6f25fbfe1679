import { FatalError } from '../../../sdk/index.ts'
import type { Position } from '../contract.ts'
import type { SavedHistory } from './history.ts'

export const MEMORY_VERSION = 1

export interface SavedSnapshot {
  /** Rows have been released, and the barrier behind them is not passed yet. */
  readonly isOpen?: true
  /** It marked its first row, so it will mark its last. */
  readonly isMarked?: true
  /** Kafka timestamps of the row that ended the snapshot, and of the newest that ended a table. */
  readonly endedAt?: number
  readonly tableEndedAt?: number
}

/** What concerns the whole source. One partition carries it: see {@link anchorCandidates}. */
export interface SourceMemory {
  readonly name: string
  readonly history: SavedHistory
  readonly snapshot: SavedSnapshot
  readonly hasRenamedTopics?: true
}

/** The stored form of a {@link Position}'s memory. Offsets are decimal text. */
export interface PartitionMemory {
  readonly version: typeof MEMORY_VERSION
  /** Records outside transactions before this offset have been applied, or are among the held ones. */
  readonly looseThrough?: string
  /** Snapshot rows that wait for their parents. `tables` is absent if it would be too long. */
  readonly held?: { readonly from: string; readonly tables?: readonly string[] }
  /** Reading began in mid-stream, and no transaction has been seen to end here since. */
  readonly isCut?: true
  /** Transactions that began before this offset were under way before the connector was. */
  readonly alignUntil?: string
  readonly source?: SourceMemory
}

export function memoryOf({ origin, memory }: Position): PartitionMemory | undefined {
  if (memory === undefined || memory === null) return undefined
  if ((memory as { version?: unknown }).version === MEMORY_VERSION) return memory as PartitionMemory
  throw new FatalError(`The checkpoint of ${origin.topic}:${origin.partition} is in a form this release cannot read`, {
    hint: "Run the release and the transaction.format that wrote it, or change the connector's offsets to start anew.",
  })
}

/**
 * The partitions in order of their claim to carry the {@link SourceMemory}. It is the first of the transaction topic,
 * but Debezium creates that topic only after its snapshot.
 */
export function anchorCandidates(positions: readonly Position[], transactionTopic: string | null): Position[] {
  const rank = ({ origin }: Position): number => (origin.topic === transactionTopic ? origin.partition : 2 ** 31)
  return positions.toSorted((a, b) => rank(a) - rank(b))
}
