import { faultKind } from '../../../sdk/index.ts'
import type { CommittedOffset, ConsumerGroup } from '../../kafka/index.ts'
import { byPartition, partitionKey } from '../partition-key.ts'

const COMMIT_EVERY_MS = 400

/** Sends what is durable to the consumer group, in the background, one request at a time. */
export class OffsetCommitter {
  readonly #group: Pick<ConsumerGroup, 'commit'>
  readonly #known: Map<string, CommittedOffset>
  readonly #signal: AbortSignal
  readonly #onFailed: (error: unknown) => void
  #latest: (() => readonly CommittedOffset[]) | undefined
  #timer: NodeJS.Timeout | undefined
  #sending: Promise<unknown> = Promise.resolve()

  /** @param known What need not be committed: the group has it, or it is where an untouched partition starts. */
  constructor(
    group: Pick<ConsumerGroup, 'commit'>,
    known: readonly CommittedOffset[],
    signal: AbortSignal,
    onFailed: (error: unknown) => void,
  ) {
    this.#group = group
    this.#known = byPartition(known)
    this.#signal = signal
    this.#onFailed = onFailed
  }

  /** G1: call this only when everything before the offsets is durable or dead-lettered. */
  advance(offsets: () => readonly CommittedOffset[]): void {
    this.#latest = offsets
    this.#schedule()
  }

  /** Commits now. Resolves to `false` if the partitions are no longer ours. */
  flush(signal: AbortSignal): Promise<boolean> {
    clearTimeout(this.#timer)
    this.#timer = undefined
    const sent = this.#sending.then(() => this.#send(signal))
    this.#sending = sent.catch(() => undefined)
    return sent
  }

  #schedule(): void {
    if (this.#signal.aborted) return
    this.#timer ??= setTimeout(() => {
      this.flush(this.#signal).catch((error: unknown) => {
        if (faultKind(error) === 'retriable') this.#schedule()
        else this.#onFailed(error)
      })
    }, COMMIT_EVERY_MS)
  }

  async #send(signal: AbortSignal): Promise<boolean> {
    const changed = (this.#latest?.() ?? []).filter((commit) => {
      const known = this.#known.get(partitionKey(commit))
      return known?.offset !== commit.offset || known.metadata !== commit.metadata
    })
    if (changed.length > 0 && !(await this.#group.commit(changed, signal))) return false
    for (const commit of changed) this.#known.set(partitionKey(commit), commit)
    return true
  }
}
