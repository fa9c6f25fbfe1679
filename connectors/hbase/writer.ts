import type { EncodedRecord } from '../../sdk/index.ts'
import type { Target } from './destinations.ts'

export type Item = EncodedRecord<Target>

/** Writes records so that, where they meet in one cell, the later one stays. */
export interface Writer {
  write(items: readonly Item[]): Promise<void>
}
