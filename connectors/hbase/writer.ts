import type { EncodedRecord } from '../../sdk/index.ts'
import type { Target } from './destinations.ts'

export type Item = EncodedRecord<Target>

/** Writes records so that, where they meet in one cell, the later one stays. */
export interface Writer {
  /** How many records it is best given at a time, if not all that fit in memory. */
  readonly chunkRecords?: number
  /** Even when it throws, no request is still under way. */
  writeAll(chunks: AsyncIterable<readonly Item[]>): Promise<void>
}
