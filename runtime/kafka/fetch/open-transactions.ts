import type { TopicPartition } from '../../../sdk/index.ts'
import type { WaitListener } from '../contract.ts'
import { partitionName } from '../partitions.ts'
import type { FetchedPartition } from '../protocol/fetch-call.ts'
import { onChange } from '../waiting.ts'

/** A healthy transactional producer has one open most of the time, each for a moment. */
const WORTH_REPORTING_MS = 3000

/** Tells of the Kafka transaction that has kept a partition's last stable offset in place for longest. */
export class OpenTransactions {
  readonly #report: WaitListener
  /** By partition, the oldest first. */
  readonly #open = new Map<string, { readonly offset: bigint; readonly since: number }>()

  constructor(report: WaitListener | undefined) {
    this.#report = onChange((reason) => report?.(reason))
  }

  /** @param nextOffset Where reading stands after this reply. */
  note(fetched: FetchedPartition, nextOffset: bigint): void {
    const isHeldUp = nextOffset >= fetched.endOffset && nextOffset < fetched.highWatermark
    if (!isHeldUp && this.#open.size === 0) return
    const name = partitionName(fetched)
    if (!isHeldUp || this.#open.get(name)?.offset !== fetched.endOffset) this.#open.delete(name)
    if (isHeldUp && !this.#open.has(name)) this.#open.set(name, { offset: fetched.endOffset, since: performance.now() })
    this.#reportOldest()
  }

  forget(partition: TopicPartition): void {
    this.#open.delete(partitionName(partition))
  }

  #reportOldest(): void {
    const [oldest] = this.#open
    if (!oldest || performance.now() - oldest[1].since < WORTH_REPORTING_MS) this.#report(null)
    else {
      const [name, { offset }] = oldest
      this.#report(
        `an open Kafka transaction holds up partition ${name} at offset ${offset}. The records from there on can be ` +
          'read once its producer commits or aborts, or its transaction.timeout.ms has passed',
      )
    }
  }
}
