import type { IPublishPacket } from 'mqtt'
import { FatalError, type Provenance, type SourceTransaction } from '../../sdk/index.ts'
import { joinMembers, splitMembers } from './json-members.ts'

/** The user property that says how far a table's object has got. Its name carries the format's version. */
const PROGRESS = 'penstock-progress-1'

interface Progress extends SourceTransaction {
  /** The highest offset applied, by `topic:partition`. */
  readonly offsets: Record<string, string>
}

const sizeOf = (key: string, row: string): number => Buffer.byteLength(key) + Buffer.byteLength(row) + 4

/** One table's rows, as its topic holds them. */
export class TableObject {
  bytes = 2
  /** Of the rows that have one. */
  readonly versions: Map<string, bigint>
  haveVersionsChanged = false
  readonly #rows: Map<string, string>
  /** What the retained object already held when it was read back. */
  readonly #recovered: Progress | undefined
  readonly #offsets = new Map<string, bigint>()
  #transaction: SourceTransaction | null = null
  #isBehind = false

  constructor(path: string, retained: IPublishPacket | undefined, versions: Map<string, bigint>) {
    this.versions = versions
    try {
      this.#rows = splitMembers(retained?.payload.toString() ?? '{}')
      const progress = retained?.properties?.userProperties?.[PROGRESS]
      this.#recovered = typeof progress === 'string' ? (JSON.parse(progress) as Progress) : undefined
      for (const [key, offset] of Object.entries(this.#recovered?.offsets ?? {})) this.#offsets.set(key, BigInt(offset))
    } catch (error) {
      const hint = 'Clear that topic, or choose another topic.pattern.'
      throw new FatalError(`The topic ${path} holds something other than a table's object`, { hint, cause: error })
    }
    for (const [key, row] of this.#rows) this.bytes += sizeOf(key, row)
  }

  /**
   * Whether a replay has put older transactions over the recovered object, and not yet all of those that followed.
   * The rows are then a mix that the source never had, and the retained object is still right.
   */
  get isBehind(): boolean {
    return this.#isBehind && this.#transaction?.id !== this.#recovered?.id
  }

  get userProperties(): Record<string, string> | undefined {
    if (!this.#transaction) return undefined
    const offsets = Object.fromEntries([...this.#offsets].map(([key, offset]) => [key, String(offset)]))
    const { id, committedAt } = this.#transaction
    return { [PROGRESS]: JSON.stringify({ id, committedAt, offsets } satisfies Progress) }
  }

  readonly row = (key: string): string | undefined => this.#rows.get(key)

  /** `null` deletes the row. */
  set(key: string, row: string | null, version?: bigint): void {
    if (row !== null && version !== undefined) {
      this.versions.set(Buffer.from(key).toString(), version)
      this.haveVersionsChanged = true
    } else if (this.versions.delete(key)) {
      this.haveVersionsChanged = true
    }
    const old = this.#rows.get(key)
    this.bytes += (row === null ? 0 : sizeOf(key, row)) - (old === undefined ? 0 : sizeOf(key, old))
    if (row === null) this.#rows.delete(key)
    // The row is a slice of a whole run's text, which must not stay in memory with it.
    else this.#rows.set(old === undefined ? Buffer.from(key).toString() : key, Buffer.from(row).toString())
  }

  /** Deletes the rows that have no version, or one up to this. */
  clear(highest: bigint): void {
    for (const key of this.#rows.keys()) if ((this.versions.get(key) ?? 0n) <= highest) this.set(key, null)
  }

  noteApplied({ origin, offset, transaction }: Provenance): void {
    const key = `${origin.topic}:${origin.partition}`
    const recovered = this.#recovered
    // A recreated topic has low offsets too, but later commits.
    const isOlder = (transaction?.committedAt ?? 0) <= (recovered?.committedAt ?? Infinity)
    const isReplayed = recovered !== undefined && isOlder && offset <= BigInt(recovered.offsets[key] ?? -1)
    if (transaction) {
      this.#isBehind = isReplayed || (this.#isBehind && transaction === this.#transaction)
      this.#transaction = transaction
    } else if (!isReplayed) {
      this.#isBehind = false
    }
    if (!isReplayed) this.#offsets.set(key, offset)
  }

  toString(): string {
    return joinMembers(this.#rows)
  }
}
