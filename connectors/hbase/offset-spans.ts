import type { Provenance } from '../../sdk/index.ts'

/** Consecutive offsets. `end` is the first that is past them. */
export interface Span {
  readonly start: bigint
  end: bigint
}

/** The offsets of many records, in the room of a few. */
export class OffsetSpans {
  /** By topic, then by partition. */
  readonly topics = new Map<string, Map<number, Span[]>>()

  add(records: readonly Pick<Provenance, 'origin' | 'offset'>[]): this {
    let lastOrigin: Provenance['origin'] | undefined
    let spans: Span[] = []
    for (const { origin, offset } of records) {
      if (origin !== lastOrigin) spans = this.#spansOf((lastOrigin = origin))
      const last = spans[spans.length - 1]
      if (last?.end === offset) last.end++
      else spans.push({ start: offset, end: offset + 1n })
    }
    return this
  }

  #spansOf({ topic, partition }: Provenance['origin']): Span[] {
    const partitions = this.topics.get(topic) ?? new Map<number, Span[]>()
    const spans = partitions.get(partition) ?? []
    this.topics.set(topic, partitions.set(partition, spans))
    return spans
  }
}

/** How many of the offsets are `first` or later, and the offset after the highest of those. */
export function countFrom(first: bigint, spans: readonly Span[]): { count: bigint; end: bigint } {
  const found = { count: 0n, end: first }
  for (const { start, end } of spans) {
    if (end <= first) continue
    found.count += end - (start > first ? start : first)
    if (end > found.end) found.end = end
  }
  return found
}
