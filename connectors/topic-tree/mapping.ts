import type { OnRefused } from './broker.ts'
import type { Change } from './encoder.ts'

/** One way to lay tables out as topics. It lives no longer than its connection. */
export interface Mapping {
  /** Gives a promise only if there is something to wait for before the next change. */
  apply(change: Change, onRefused: OnRefused): Promise<void> | undefined
  /** Sends what was held back for the end of the batch. Throws a `BadRecordError` for a refusal with no one cause. */
  endBatch(): Promise<void>
}
