// A row, a column and a version name one cell, and Kafka's timestamps tie and go back. So an archive reads before it
// writes a message that could replace another, or be hidden by an older one.
import type { TopicPartition } from '../../sdk/index.ts'
import { asBuffer, decodeCells, encodeCells, versionIn, type Cell } from './client/cells.ts'
import { putOf, type Mutation, type Store } from './client/store.ts'
import type { Target } from './destinations.ts'
import type { Item } from './writer.ts'

/** How much later than a partition's first message in hand those that no counter has seen may be. */
const MOST_STEP_BACK_MS = 30_000

/** The versions of one partition's messages. */
interface Span {
  /** Messages that are no longer remembered may have versions up to this. */
  unknown: number
  /** The highest in the older and in the newer generation of remembered cells. */
  older: number
  newer: number
}

interface Suspect {
  readonly item: Item
  readonly cell: Cell
  /** Whether an earlier message is known to have had its cell. */
  readonly isSecond: boolean
  readonly keepsOne: boolean
}

/** The column that a message moves to when the one at this offset takes its cell. */
const displacedPrefix = ({ qualifier }: Cell, { partition }: TopicPartition): string =>
  `${qualifier}:before:${partition}:`

export class Collisions {
  readonly #store: Pick<Store, 'readRows' | 'mutate'>
  readonly #keepsOne: (target: Target) => boolean
  readonly #onCollision: () => void
  readonly #spans = new Map<string, Span>()
  readonly #topics = new Map<string, { readonly counted: number; readonly spans: Span[] }>()
  #last: { origin: TopicPartition; target: Target; span: Span; keepsOne: boolean } | undefined
  #suspects: Suspect[] = []

  /** @param keepsOne Whether the target's family keeps a single version. */
  constructor(
    store: Pick<Store, 'readRows' | 'mutate'>,
    keepsOne: (target: Target) => boolean,
    onCollision: () => void,
  ) {
    this.#store = store
    this.#keepsOne = keepsOne
    this.#onCollision = onCollision
  }

  get held(): number {
    return this.#suspects.length
  }

  knows(topic: string): boolean {
    return this.#topics.has(topic)
  }

  /** @param counted The highest version that the topic's counter has. Without it, the clock stands in for that. */
  learn(topic: string, counted: number): void {
    this.#topics.set(topic, { counted, spans: [] })
  }

  /** The highest version among a learnt topic's messages so far. */
  latestOf(topic: string): number {
    return Math.max(-1, ...(this.#topics.get(topic)?.spans ?? []).map(({ newer }) => newer))
  }

  /**
   * Holds the item, unless it can be written blind.
   *
   * @param earlier The offset that last had its cell, if that is remembered.
   */
  holds(item: Item, earlier: bigint | undefined): boolean {
    const version = versionIn(item.data as Uint8Array)
    const { origin, target, offset } = item
    if (this.#last?.origin !== origin || this.#last.target !== target) {
      const keepsOne = this.#keepsOne(target)
      this.#last = { origin, target, keepsOne, span: this.#spanOf(item, version, keepsOne) }
    }
    const { span, keepsOne } = this.#last
    // Once one is held, a blind write of the same row would pass it.
    const isAtRisk = keepsOne ? version < span.newer || this.#suspects.length > 0 : earlier !== undefined
    if (version > span.newer) span.newer = version
    if (!isAtRisk && version > span.unknown) return false
    const [cell] = decodeCells(item.data as Uint8Array) as [Cell]
    this.#suspects.push({ item, cell, isSecond: earlier !== undefined && earlier < offset, keepsOne })
    return true
  }

  /** The older generation of cells is no longer remembered. */
  forgetOlder(): void {
    for (const span of this.#spans.values()) {
      span.unknown = Math.max(span.unknown, span.older)
      span.older = span.newer
    }
  }

  drop(): void {
    this.#suspects = []
  }

  /** Writes what is held. Everything before it must be durable. */
  async settle(): Promise<void> {
    const groups = new Map<string, Suspect[]>()
    for (const suspect of this.#suspects.splice(0)) {
      const { row, family, qualifier, version } = suspect.cell
      const id = JSON.stringify([suspect.item.target.table, row, family, qualifier, suspect.keepsOne ? null : version])
      const group = groups.get(id) ?? []
      groups.set(id, group)
      group.push(suspect)
    }
    const firsts = [...groups.values()].map(([first]) => first as Suspect)
    const stored = await this.#store.readRows(
      firsts.map(({ item, cell: { row, family, version }, keepsOne }) => ({
        table: item.target.table,
        row,
        family,
        ...(!keepsOne && { version: Number(version) }),
      })),
    )
    const displaced: Mutation[] = []
    const latest = [...groups.values()].map((group, at) => {
      const { item, cell, keepsOne } = firsts[at] as Suspect
      const put = (one: Cell): Mutation => putOf(item.target.table, cell.row, encodeCells([one]))
      const cells = stored[at] ?? []
      return put(keepsOne ? onTop(group, cells) : this.#sideBySide(group, cells, (one) => displaced.push(put(one))))
    })
    // G1: a message has its new column before it loses its old one.
    if (displaced.length > 0) await this.#store.mutate(displaced)
    await this.#store.mutate(latest)
  }

  /** Gives the cell with the latest of one millisecond's messages. The others move to columns of their own. */
  #sideBySide(group: readonly Suspect[], stored: readonly Cell[], displace: (cell: Cell) => void): Cell {
    const cells = [...stored]
    let latest = cells.find(({ qualifier }) => qualifier === group[0]?.cell.qualifier)
    for (const { item, cell, isSecond } of group) {
      const prefix = displacedPrefix(cell, item.origin)
      const offsets = cells.flatMap(({ qualifier }) =>
        qualifier.startsWith(prefix) ? [BigInt(qualifier.slice(prefix.length))] : [],
      )
      // A replay: a later message has taken its place already.
      if (latest && offsets.some((offset) => offset > item.offset)) continue
      const isStored =
        offsets.includes(item.offset) || (!isSecond && latest && asBuffer(latest.value).equals(cell.value))
      if (latest && !isStored) {
        const moved = { ...latest, qualifier: `${prefix}${item.offset}` }
        cells.push(moved)
        displace(moved)
        this.#onCollision()
      }
      latest = cell
    }
    return latest as Cell
  }

  #spanOf({ origin, offset }: Item, version: number, keepsOne: boolean): Span {
    const name = `${origin.topic}:${origin.partition}`
    const known = this.#spans.get(name)
    if (known) return known
    const topic = this.#topics.get(origin.topic)
    // A partition that was added has taken over keys from the others.
    const isFirst = offset === 0n && (!keepsOne || origin.partition === 0)
    const uncounted = (keepsOne || !topic ? Math.max(version, Date.now()) : version) + MOST_STEP_BACK_MS
    const span = { unknown: isFirst ? -1 : Math.max(uncounted, topic?.counted ?? -1), older: -1, newer: -1 }
    this.#spans.set(name, span)
    topic?.spans.push(span)
    return span
  }
}

/** Of two cells with one version the later write stays, so the last message takes the highest version there has been. */
function onTop(group: readonly Suspect[], stored: readonly Cell[]): Cell {
  const { cell } = group.at(-1) as Suspect
  const rivals = [...stored.filter(({ qualifier }) => qualifier === cell.qualifier), ...group.map((one) => one.cell)]
  return { ...cell, version: rivals.reduce((highest, { version }) => Math.max(highest, Number(version)), 0) }
}
