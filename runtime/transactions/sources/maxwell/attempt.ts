import type { Sending } from './high-water.ts'
import { LAST, UNNUMBERED, type Mark } from './marking.ts'

interface Tally {
  numberedRows: number
  highestIndex: number
  hasCommit: boolean
  /** The time of the first row, if that is among them. */
  startedAt: number | undefined
}

/** The rows of a transaction that Kafka stamped with one millisecond. Across partitions they come in any order. */
export interface Burst extends Tally {
  readonly timestamp: number | null
  /** Whether the whole transaction has come again since. */
  isReplaced: boolean
  readonly sending: Sending
}

/** Maxwell reads a transaction whole before it sends any of it, and takes longer than this to restart. */
const LEAST_RESTART_MS = 500

const NO_ROWS: Tally = { numberedRows: 0, highestIndex: -1, hasCommit: false, startedAt: undefined }

function sum(one: Tally, other: Tally): Tally {
  return {
    numberedRows: one.numberedRows + other.numberedRows,
    highestIndex: Math.max(one.highestIndex, other.highestIndex),
    hasCommit: one.hasCommit || other.hasCommit,
    startedAt: one.startedAt ?? other.startedAt,
  }
}

function isWhole({ hasCommit, numberedRows, highestIndex }: Tally): boolean {
  return hasCommit && numberedRows > highestIndex
}

/** The latest sending of a transaction. A Maxwell that restarts sends it again from its first row. */
export class Attempt {
  #earlier: Burst[] = []
  #earlierTally = NO_ROWS
  #latest: Burst | undefined
  /** The sending's first row with no key and no number, and whether Maxwell has paused since. */
  #first: { readonly digest: number; hasPaused: boolean } | undefined

  get isWhole(): boolean {
    return isWhole(sum(this.#earlierTally, this.#latest ?? NO_ROWS))
  }

  /** Gives the burst that the row is counted in. */
  add({ xid, index, seconds, digest }: Mark, timestamp: number | null): Burst {
    let burst = this.#latest
    const isLater = burst?.timestamp !== timestamp
    // Within one millisecond, a row may trail its commit.
    const isResent = (isLater || index === LAST) && this.isWhole && !Number.isNaN(burst?.sending.seconds)
    if (isResent) this.#first = undefined
    if (this.#first && (timestamp ?? 0) - (burst?.timestamp ?? 0) >= LEAST_RESTART_MS) this.#first.hasPaused = true
    if (!burst || isLater || isResent || (index === 0 && burst.startedAt !== undefined)) {
      const sending =
        burst && !isResent ? burst.sending : { xid, seconds: NaN, digest: 0, position: NaN, mayRepeatItself: false }
      if (burst) this.#earlier.push(burst)
      this.#earlierTally = sum(this.#earlierTally, burst ?? NO_ROWS)
      burst = this.#latest = { ...NO_ROWS, timestamp, isReplaced: false, sending }
    }
    if (this.#first?.hasPaused && this.#first.digest === digest) burst.sending.mayRepeatItself = true
    if (index === UNNUMBERED && digest !== 0) this.#first ??= { digest, hasPaused: false }
    if (index === 0) {
      this.#startAgain(seconds)
      burst.startedAt = seconds
    }
    if (index === LAST) {
      burst.hasCommit = true
      burst.sending.seconds = seconds
    } else if (index !== UNNUMBERED) {
      burst.numberedRows++
      burst.highestIndex = Math.max(burst.highestIndex, index)
    }
    return burst
  }

  /** Rows that were cut short are left out, unless they are another transaction's: MySQL uses an xid again after a restart. */
  #startAgain(seconds: number): void {
    const earlier = this.#earlierTally
    const isCutShort = !isWhole(earlier) && Object.is(earlier.startedAt ?? seconds, seconds)
    for (const burst of this.#earlier) burst.isReplaced = isCutShort
    this.#earlier = []
    this.#earlierTally = NO_ROWS
  }
}
