// After a crash Maxwell sends its last transactions again. Rows with a key come to the same end, but those with none
// would be doubled, so the transactions that had such rows are remembered.
import { FatalError } from '../../../../sdk/index.ts'
import type { Position } from '../../contract.ts'

const MOST_IN_MEMORY = 100_000
/** As many as fit into a position's memory. */
const MOST_STORED = 50

/** One sending of a transaction, as far as its rows with no key go. */
export interface Sending {
  readonly xid: number
  /** The `ts` of the row with `commit`, or `NaN` without that row. */
  seconds: number
  /** The sum of the rows' digests. */
  digest: number
  /** Their highest place in the binlog, or `NaN`. */
  position: number
  /** Whether it looks like an attempt that was cut short and a whole one, with no `xoffset` to part them. */
  mayRepeatItself: boolean
}

/** The highest of each value among some transactions. One that exceeds any of them is none of those. */
type Bound = readonly [xid: number, seconds: number, position: number]
type Identity = readonly [xid: number, seconds: number, digest: number]

interface Entry {
  readonly identity: Identity
  /** Of this transaction and all before it. */
  readonly bound: Bound
}

interface Memory {
  readonly maxwell: 1
  readonly partitions: number
  readonly count: number
  readonly forgotten: Bound
  readonly bound: Bound
  readonly recent: readonly Identity[]
}

const nameOf = ([xid, seconds]: Identity): string => `${xid} ${seconds}`
const orHighest = (value: number): number => (Number.isNaN(value) ? Number.MAX_SAFE_INTEGER : value)

/** After a change of offsets there is none, since the user then means records to be applied again. */
function storedIn(positions: readonly Position[]): Memory | undefined {
  const memories = positions.flatMap(({ memory }) =>
    (memory as Memory | undefined)?.maxwell ? [memory as Memory] : [],
  )
  const [latest] = memories.sort((one, other) => other.count - one.count)
  const kept = memories.length
  const isChanged = positions.some(({ memory, isNew }) => !memory && (!isNew || kept < (latest?.partitions ?? 0)))
  return isChanged ? undefined : latest
}

export class HighWaterMarks {
  readonly #partitions: number
  readonly #entries: Entry[] = []
  readonly #digests = new Map<string, number>()
  #forgotten: Bound = [-1, -1, -1]
  #forgottenCount = 0

  constructor(positions: readonly Position[]) {
    this.#partitions = positions.length
    const stored = storedIn(positions)
    if (!stored) return
    this.#forgotten = stored.forgotten
    this.#forgottenCount = stored.count - stored.recent.length
    for (const identity of stored.recent) this.#add({ identity, bound: stored.bound })
  }

  /** How many transactions it has ever taken in. */
  get count(): number {
    return this.#forgottenCount + this.#entries.length
  }

  /** Whether the transaction is new, and then takes it in. Throws if that cannot be told. */
  admit({ xid, seconds, digest, position, mayRepeatItself }: Sending): boolean {
    const identity = [xid, seconds, digest] as const
    const known = this.#digests.get(nameOf(identity))
    if (known === digest) return false
    const mayBeForgotten = ![xid, seconds, position].some((value, at) => value > (this.#forgotten[at] as number))
    if (known !== undefined || mayBeForgotten || mayRepeatItself || Number.isNaN(seconds)) {
      throw new FatalError(
        `Maxwell may have sent transaction ${xid} before, and its rows in a table with no key would then be doubled`,
        {
          hint: `To apply it, add ${xid} to transaction.force. If the copy had those rows already, empty that table afterwards and bootstrap it again. A primary key on the table prevents this stop, and Maxwell's output_xoffset=true and output_binlog_position=true make it rarer.`,
        },
      )
    }
    const last = this.#entries.at(-1)?.bound ?? this.#forgotten
    const bound = [Math.max(last[0], xid), Math.max(last[1], seconds), Math.max(last[2], orHighest(position))] as const
    this.#add({ identity, bound })
    return true
  }

  /** What to store once the first `count` transactions are applied. */
  memoryAt(count: number): Memory | undefined {
    if (count === 0) return undefined
    const end = count - this.#forgottenCount
    const start = Math.max(0, end - MOST_STORED)
    const boundBefore = (at: number): Bound => this.#entries[at - 1]?.bound ?? this.#forgotten
    const recent = this.#entries.slice(start, end).map(({ identity }) => identity)
    const [forgotten, bound] = [boundBefore(start), boundBefore(end)]
    return { maxwell: 1, partitions: this.#partitions, count, forgotten, bound, recent }
  }

  /** Frees the oldest, given that the first `count` are applied. */
  trim(count: number): void {
    const excess = count - this.#forgottenCount - MOST_IN_MEMORY
    if (excess < MOST_IN_MEMORY / 10) return
    for (const { identity, bound } of this.#entries.splice(0, excess)) {
      this.#digests.delete(nameOf(identity))
      this.#forgotten = bound
    }
    this.#forgottenCount += excess
  }

  #add(entry: Entry): void {
    this.#entries.push(entry)
    this.#digests.set(nameOf(entry.identity), entry.identity[2])
  }
}
