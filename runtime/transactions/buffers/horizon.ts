import type { TopicPartition } from '../../../sdk/index.ts'

/** How far a partition has been read. */
export interface Progress {
  readonly origin: TopicPartition
  readonly nextOffset: bigint
  readonly newestTimestamp: number
}

/** Where and when a record was written. */
export interface Stamp {
  readonly origin: TopicPartition
  readonly offset: bigint
  readonly timestamp: number | null
}

/**
 * What it takes to believe that a partition with no later record hides no earlier one.
 * - `fresh`: it was read to an end offset fetched after the witness was written. That finds all that a producer which
 *   has since died wrote.
 * - `quiet`: that end also stayed put for a while, as a live producer may be behind on this partition.
 */
export type Patience = 'fresh' | 'quiet'

type Offsets = ReadonlyMap<TopicPartition, bigint>

/** Whatever was written before a record below `known` lies below `ends`. */
interface Proof {
  readonly known: Offsets
  readonly ends: Offsets
}

function vouchesFor(known: Offsets, witness: Stamp): boolean {
  return witness.offset < (known.get(witness.origin) ?? 0n)
}

/** Answers one question: has everything that was written before this record been read, in the other partitions? */
export class Horizon<Partition extends Progress> {
  /** When a wait for quiet is over. Reset by {@link startRound}. */
  wakeAt: number | undefined
  readonly waitMs: number
  readonly #partitions: readonly Partition[]
  readonly #quiet = new Map<Partition, Proof>()
  #now = 0
  #requests = 0
  #pending: { readonly known: Offsets; readonly confirms: Offsets | undefined } | undefined
  #latest: Proof | undefined
  #baseline: { readonly ends: Offsets; since: number | undefined } | undefined
  #wantsBaseline = false

  constructor(partitions: readonly Partition[], waitMs: number) {
    this.#partitions = partitions
    this.waitMs = waitMs
  }

  /** The number of the request for end offsets that awaits its answer. */
  get request(): number | undefined {
    return this.#pending && this.#requests
  }

  startRound(now: number): void {
    this.#now = now
    this.wakeAt = undefined
    if (this.#baseline) this.#baseline.since ??= now
  }

  ask(confirms?: Offsets): void {
    if (this.#pending) return
    const known = new Map<TopicPartition, bigint>()
    for (const { origin, nextOffset } of this.#partitions) {
      const end = this.#latest?.ends.get(origin) ?? 0n
      known.set(origin, end > nextOffset ? end : nextOffset)
    }
    this.#requests++
    this.#pending = { known, confirms }
  }

  /** Returns whether this was the answer that it was waiting for. */
  answer(request: number, ends: Offsets): boolean {
    if (!this.#pending || request !== this.#requests) return false
    const { known, confirms } = this.#pending
    this.#pending = undefined
    this.#latest = { known, ends }
    if (confirms) {
      const proof = { known: confirms, ends }
      for (const partition of this.#partitions) {
        if (confirms.get(partition.origin) === ends.get(partition.origin)) this.#quiet.set(partition, proof)
      }
    }
    if (confirms || this.#wantsBaseline) this.#baseline = { ends, since: undefined }
    this.#wantsBaseline = false
    return true
  }

  /** Those of `partitions` that may still hide something from before `witness`. It asks for what would clear them. */
  unproven(partitions: readonly Partition[], witness: Stamp, patience: Patience): Partition[] {
    const waits = patience === 'quiet' && this.waitMs > 0
    return partitions.filter((partition) => {
      const proof = waits ? this.#quiet.get(partition) : this.#latest
      const end = proof && vouchesFor(proof.known, witness) ? proof.ends.get(partition.origin) : undefined
      if (end !== undefined) return partition.nextOffset < end
      if (waits) this.#awaitQuiet(witness)
      else this.ask()
      return true
    })
  }

  /** As {@link unproven}, but the witness's own partition, and any with a newer record, need no end offset. */
  behind(partitions: readonly Partition[], witness: Stamp, patience: Patience): Partition[] {
    const writtenAt = witness.timestamp ?? Infinity
    const older = partitions.filter((it) => it.origin !== witness.origin && it.newestTimestamp <= writtenAt)
    return this.unproven(older, witness, patience)
  }

  /**
   * A test that costs nothing per partition, and passes only records of `origin` for which {@link behind} with `fresh`
   * would find none of `partitions` now. It spares sources that need the question answered for every transaction.
   */
  shortcut(partitions: readonly Partition[], origin: TopicPartition): (witness: Stamp) => boolean {
    const knownBelow = this.#latest?.known.get(origin) ?? 0n
    let allReach = Infinity
    let unfinishedReach = Infinity
    for (const partition of partitions) {
      if (partition.origin === origin) continue
      const end = this.#latest?.ends.get(partition.origin)
      allReach = Math.min(allReach, partition.newestTimestamp)
      if (end === undefined || partition.nextOffset < end) {
        unfinishedReach = Math.min(unfinishedReach, partition.newestTimestamp)
      }
    }
    return (witness) =>
      witness.origin === origin &&
      (witness.timestamp ?? Number.MAX_VALUE) < (witness.offset < knownBelow ? unfinishedReach : allReach)
  }

  #awaitQuiet(witness: Stamp): void {
    const baseline = this.#baseline
    if (!baseline || !vouchesFor(baseline.ends, witness)) {
      this.#wantsBaseline = true
      this.ask()
      return
    }
    const dueAt = (baseline.since ?? this.#now) + this.waitMs
    if (this.#now >= dueAt) this.ask(baseline.ends)
    else this.wakeAt = dueAt
  }
}
