// After a rewind, old changes meet rows from a later time. One that left a large value out takes it from such a row.
// An update does no harm by that, since the changes that follow bring every later value. A key change does: the row at
// its former key may be another by now, and the value that it moved may have been deleted on the way. A table with no key
// would get its rows twice. Such tables are equal as they are, and are kept so until the replay has caught up.
import {
  FatalError,
  type Batch,
  type Logger,
  type OffsetChange,
  type Provenance,
  type TopicPartition,
} from '../../../sdk/index.ts'
import type { Transaction } from '../database/transaction.ts'
import { quoteTable } from '../names.ts'
import type { Item, RowTarget } from '../target.ts'
import type { TableState, TableStates } from './table-states.ts'

type Rows = Pick<Batch<Item>, 'chunks'>

/** By `topic:partition`. */
type Offsets = Readonly<Record<string, number>>

interface StoredRewinds {
  /** By table, its last key changes that left a value out, or `KEYLESS`. */
  readonly moves: Readonly<Record<string, Offsets>>
  /** Records below these have been applied before. */
  readonly ends: Offsets
  /** The partitions that are read from their beginning, where each row is written whole before it is changed. */
  readonly whole?: readonly string[]
  /** By table, the offsets below which its records are not applied again. */
  readonly kept: Readonly<Record<string, Offsets>>
  /** The offsets that an operator has jumped over, by partition. */
  readonly gaps: Readonly<Record<string, readonly [first: number, end: number]>>
  /** The kept tables whose replay crosses such a gap. */
  readonly incomplete: readonly string[]
}

/** It stands among the tables' states, under a name that no table has. */
interface ConnectorState extends TableState {
  readonly rewinds?: StoredRewinds
}

export const CONNECTOR = ''
const KEYLESS = Number.MAX_SAFE_INTEGER
const NONE: StoredRewinds = { moves: {}, ends: {}, kept: {}, gaps: {}, incomplete: [] }

const nameOf = ({ topic, partition }: TopicPartition): string => `${topic}:${partition}`

/** How far each partition has ever come. One whose topic is a new one starts afresh. */
function furthest(earlier: Offsets | undefined, changes: readonly OffsetChange[]): Offsets {
  const offsets = new Map(Object.entries(earlier ?? {}))
  for (const change of changes) {
    const name = nameOf(change)
    if (change.from === null) offsets.delete(name)
    else offsets.set(name, Math.max(Number(change.from), offsets.get(name) ?? 0))
  }
  return Object.fromEntries(offsets)
}

/** A jump that nothing has been read behind is taken back, so that an operator can correct it. */
function withGaps(stored: StoredRewinds, given: readonly OffsetChange[]): [OffsetChange[], StoredRewinds['gaps']] {
  const gaps = new Map(Object.entries(stored.gaps))
  const changes = given.map((change) => {
    const name = nameOf(change)
    const [first = 0, end] = gaps.get(name) ?? []
    const from = change.from !== null && Number(change.from) === end ? BigInt(first) : change.from
    if (from === null || from !== change.from) gaps.delete(name)
    const reached = Math.max(Number(from), stored.ends[name] ?? 0)
    if (from !== null && change.to > reached) gaps.set(name, [reached, Number(change.to)])
    return { ...change, from }
  })
  return [changes, Object.fromEntries(gaps)]
}

function afterChanges(stored: StoredRewinds, given: readonly OffsetChange[]): StoredRewinds {
  const { moves, ends, kept } = stored
  const [changes, gaps] = withGaps(stored, given)
  const [keeping, incomplete] = [new Map(Object.entries(kept)), new Set(stored.incomplete)]
  for (const [table, last] of Object.entries(moves)) {
    const topics = new Set(changes.flatMap((change) => (nameOf(change) in last ? change.topic : [])))
    const own = changes.filter(({ topic }) => topics.has(topic))
    if (own.length === 0) continue
    const isKeyless = Object.values(last).includes(KEYLESS)
    // From the beginning, each row is written whole before it is moved.
    const isWhole = own.every(({ to }) => to === 0n) && !isKeyless
    const mustKeep = own.some((change) => {
      const [name, from] = [nameOf(change), change.from ?? 0n]
      return (change.to < from && (isKeyless || change.to <= (last[name] ?? -1))) || from < (kept[table]?.[name] ?? 0)
    })
    if (mustKeep && !isWhole) keeping.set(table, furthest(kept[table], own))
    else keeping.delete(table)
    if (own.some((change) => change.to < (gaps[nameOf(change)]?.[1] ?? 0))) incomplete.add(table)
    else incomplete.delete(table)
  }
  const whole = new Set(stored.whole)
  for (const change of changes) {
    if (change.to === 0n) whole.add(nameOf(change))
    else if (change.to !== change.from) whole.delete(nameOf(change))
  }
  const lists = { whole: [...whole], incomplete: [...incomplete] }
  return { moves, ends: furthest(ends, changes), kept: Object.fromEntries(keeping), gaps, ...lists }
}

/** Gives a test of whether a record lies where the connector has been before, if an operator has set its offsets. */
export function rereadTest(states: TableStates): ((record: Provenance) => boolean) | undefined {
  const state: ConnectorState | undefined = states.get(CONNECTOR)
  const ends = state?.rewinds?.ends ?? {}
  return Object.keys(ends).length === 0 ? undefined : ({ origin, offset }) => offset < (ends[nameOf(origin)] ?? 0)
}

/** Makes a replay end with the rows that the source has. */
export class Rewinds {
  readonly #states: TableStates
  readonly #log: Logger
  readonly #moves = new Map<string, Record<string, number>>()
  /** The kept tables that were found to have rows. */
  readonly #filled = new Set<string>()
  readonly #replayed = new WeakMap<RowTarget, RowTarget>()

  constructor(states: TableStates, log: Logger) {
    this.#states = states
    this.#log = log
  }

  begin(): void {
    this.#moves.clear()
  }

  /** For the second half of a key change that left a value out, and for a change of a table with no key. */
  note({ target, origin, offset }: Item): void {
    const { table: name, key } = target as RowTarget
    const [table, partition, last] = [quoteTable(name), nameOf(origin), key.length === 0 ? KEYLESS : Number(offset)]
    if (last > (this.#stored.moves[table]?.[partition] ?? -1))
      this.#moves.set(table, { ...this.#moves.get(table), [partition]: last })
  }

  /** Gives the rows of a batch as they are to be applied. */
  async filter(rows: Rows, transaction: Transaction): Promise<Rows> {
    for (const table of Object.keys(this.#stored.kept)) {
      if (!this.#filled.has(table)) await this.#keepIfFilled(table, transaction)
    }
    const { ends, kept, whole } = this.#stored
    if (Object.keys(ends).length === 0) return rows
    const replayed = (record: Item): Item | [] => {
      const partition = nameOf(record.origin)
      if (record.offset >= (ends[partition] ?? 0) || !('table' in record.target)) return record
      const { target } = record
      if (record.offset < (kept[quoteTable(target.table)]?.[partition] ?? 0)) return []
      const needsRow = (target.action === 'update' || target.action === 'arrive') && target.unavailable
      return needsRow && !whole?.includes(partition) ? { ...record, target: this.#replayedTarget(target) } : record
    }
    return {
      async *chunks(size) {
        for await (const records of rows.chunks(size)) {
          const hasReplays = records.some(
            ({ origin, offset }, at) => origin !== records[at - 1]?.origin && offset < (ends[nameOf(origin)] ?? 0),
          )
          yield hasReplays ? records.flatMap(replayed) : records
        }
      },
    }
  }

  /** @param changes Those of an operator's batch. */
  async finish(transaction: Transaction, changes: readonly OffsetChange[] | undefined): Promise<void> {
    if (changes) await this.#change(transaction, (stored) => afterChanges(stored, changes))
    for (const [table, offsets] of this.#moves) {
      await this.#change(transaction, (stored) => ({
        ...stored,
        moves: { ...stored.moves, [table]: { ...stored.moves[table], ...offsets } },
      }))
    }
  }

  get #stored(): StoredRewinds {
    const state: ConnectorState | undefined = this.#states.get(CONNECTOR)
    return state?.rewinds ?? NONE
  }

  async #change(transaction: Transaction, change: (stored: StoredRewinds) => StoredRewinds): Promise<void> {
    await this.#states.lock(transaction, CONNECTOR)
    const state: ConnectorState = { oid: null, isCreated: false, sources: {}, rewinds: change(this.#stored) }
    this.#states.set(CONNECTOR, state)
  }

  /** A table that has been emptied has no rows from a later time, and is meant to be filled again. */
  async #keepIfFilled(table: string, transaction: Transaction): Promise<void> {
    // Another task may have found it empty, and begun to fill it.
    await this.#states.lock(transaction, CONNECTOR)
    if (!(table in this.#stored.kept)) return
    const [[oid] = []] = await transaction.flush({ sql: 'SELECT to_regclass($1)', values: [table] })
    if (oid && (await transaction.flush({ sql: `SELECT FROM ${table} LIMIT 1` })).length > 0) {
      if (this.#stored.incomplete.includes(table)) {
        throw new FatalError(
          `The offsets were moved back across records that were skipped, and ${table} cannot take its other changes twice`,
          {
            hint: "Move the offsets forward again, or empty the table and reset the connector's offsets.",
          },
        )
      }
      this.#filled.add(table)
      const until = this.#stored.kept[table]
      this.#log.warn({ table, until }, 'Changes before these offsets are in the table, and are not applied again')
      return
    }
    await this.#change(transaction, (stored) => ({
      ...stored,
      kept: Object.fromEntries(Object.entries(stored.kept).filter(([other]) => other !== table)),
    }))
  }

  #replayedTarget(target: RowTarget): RowTarget {
    const replayed = this.#replayed.get(target) ?? { ...target, mayBeGone: true }
    this.#replayed.set(target, replayed)
    return replayed
  }
}
