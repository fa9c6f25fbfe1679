import type { TopicPartition } from '../../sdk/index.ts'

/** Unique, and the way that Kafka's own tools write a partition. */
export function partitionName({ topic, partition }: TopicPartition): string {
  return `${topic}-${partition}`
}

export function comparePartitions(a: TopicPartition, b: TopicPartition): number {
  if (a.topic === b.topic) return a.partition - b.partition
  return a.topic < b.topic ? -1 : 1
}

export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>()
  for (const item of items) {
    const key = keyOf(item)
    const group = groups.get(key)
    if (group) group.push(item)
    else groups.set(key, [item])
  }
  return groups
}

/** Nests partitions under their topics, as requests do. */
export function byTopic<Item extends TopicPartition>(items: Iterable<Item>): { topic: string; partitions: Item[] }[] {
  return Array.from(
    groupBy(items, (item) => item.topic),
    ([topic, partitions]) => ({ topic, partitions }),
  )
}
