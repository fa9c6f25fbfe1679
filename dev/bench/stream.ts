export interface WireRecord {
  topic: string
  key: string | null
  value: string
  headers: readonly (readonly [string, string])[]
}

/** Records for Kafka, the same every time. */
export interface Stream {
  /** Starts the name of each of its topics, and changes whenever the records do: the topics are cached under it. */
  prefix: string
  /** Partition counts by topic. */
  topics: Readonly<Record<string, number>>
  compression?: 'gzip' | 'snappy' | 'lz4' | 'zstd'
  /** How many rows it changes in the target. Rates are counted in these. */
  changes: number
  records(): Iterable<WireRecord>
  /** For records that the console producer cannot make: writes them to the topics in place of `records`, and counts them. */
  produce?(report: (detail: string) => void): Promise<number>
}

/** Raise it when a generator changes, so that cached topics are made again. */
const generation = 1

export const cachedTopicPrefix = `bench${generation}_`

export function streamPrefix(name: string, size: number): string {
  return `${cachedTopicPrefix}${name}_${size}x`
}
