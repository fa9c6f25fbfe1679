import type { TopicPartition } from '../../sdk/index.ts'

/** Unique, as no topic's name holds a colon. */
export function partitionKey({ topic, partition }: TopicPartition): string {
  return `${topic}:${partition}`
}

export function byPartition<Entry extends TopicPartition>(entries: readonly Entry[]): Map<string, Entry> {
  return new Map(entries.map((entry) => [partitionKey(entry), entry]))
}

export function describeRecord({ topic, partition }: TopicPartition, offset: bigint): string {
  return `topic ${topic}, partition ${partition}, offset ${offset}`
}
