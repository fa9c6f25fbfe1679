// With no transaction topic, changes come one by one. A row that comes to a key that is taken is then a repeat, or has
// joined another row under a deferred key. Only a delete of that key by the same source transaction shows which, and it
// may come in a later batch, so such keys are stored until their transaction has passed.
import { FatalError, type Batch } from '../../../sdk/index.ts'
import { columnsOf, valuesOf } from '../copy-text.ts'
import type { Result } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'
import { defersKeys } from '../encode/upstream.ts'
import { hintWith } from '../hints.ts'
import { quoteTable } from '../names.ts'
import { keyPlace, stampOf, unstamped, type Item, type RowTarget, type Stamp } from '../target.ts'
import { StartOver } from '../write/setbacks.ts'
import { storedRows } from '../write/sql.ts'
import type { Step } from '../write/steps.ts'
import type { SharedKeysOf, Suspicion, TableStates } from './table-states.ts'

type Steps = AsyncIterable<readonly Step[]>

/** A row's values by column. They are seldom needed, so they are worked out on demand. */
type Row = () => Readonly<Record<string, string | null | undefined>>

/** By a table's partition, and then by source transaction: the position of its last new row. */
type Positions = Map<string, Map<string, number>>

/** Forgetting a position can only cause a needless stop. */
const MAX_POSITIONS = 100_000
/** Past this many, one entry stands for every key. */
const MAX_STORED_KEYS = 10_000
const EVERY_KEY = '\0'
const NO_STAMP: Stamp = { transaction: '', position: '' }

/** Matches, among others, every zero with which Debezium pads an old row. */
const MAY_BE_ZERO = /^(f|false|\\x0*|19(69|70)-.*|P[0YMDTHS.]+|[^1-9a-z]*)$/i

const moves = ({ action, hasMoved, upstream }: RowTarget): boolean =>
  hasMoved ?? (action === 'arrive' && defersKeys(upstream))

const arrives = (target: RowTarget): boolean => (target.isStamped && target.action === 'create') || moves(target)

const leaves = ({ action }: RowTarget): boolean => action === 'delete' || action === 'leave'

const stampIn = (record: Item): Stamp => ((record.target as RowTarget).isStamped ? stampOf(record) : NO_STAMP)

function dataOf({ target, data }: Item): string {
  return (target as RowTarget).isStamped ? unstamped(data as string) : (data as string)
}

function rowOf(record: Item): Row {
  return () => {
    const values = valuesOf(dataOf(record))
    return Object.fromEntries((record.target as RowTarget).columns.map(({ name }, index) => [name, values[index]]))
  }
}

/** Whether a delete of this row could not be told from one that has only the key. */
function looksPadded({ columns, key }: RowTarget, row: Row): boolean {
  const values = row()
  return columns.slice(key.length).every((column) => column.default ?? MAY_BE_ZERO.test(values[column.name] ?? ''))
}

/** One table's changes in one partition, where those of a transaction follow each other. */
class Lane {
  readonly table: string
  readonly partition: string
  /** For the table's keys that are looked up: the row that has each by now. */
  readonly holders: Map<string, Row | null>
  readonly suspects: Map<string, Suspicion>
  isChanged = false
  #suspected: string
  /** The transaction that the first walk is in, and the keys that it has brought rows to. */
  #open = ''
  readonly #arrived = new Set<string>()

  constructor(table: string, partition: string, holders: Lane['holders'], stored: SharedKeysOf | undefined) {
    this.table = table
    this.partition = partition
    this.holders = holders
    this.suspects = new Map(stored?.keys)
    this.#suspected = stored?.transaction ?? ''
  }

  get stored(): SharedKeysOf {
    return { transaction: this.#suspected, keys: [...this.suspects] }
  }

  /** A key needs looking up only if the transaction that brings a row to it goes on to delete it, or still may. */
  survey({ key }: Item, { transaction }: Stamp, isArrival: boolean): void {
    if (transaction === '') {
      if (isArrival) this.holders.set(key, null)
      return
    }
    if (transaction !== this.#open && this.#arrived.size > 0) this.#arrived.clear()
    this.#open = transaction
    if (isArrival) this.#arrived.add(key)
    else if (this.#arrived.has(key)) this.holders.set(key, null)
  }

  endSurvey(): void {
    for (const key of this.#arrived) this.holders.set(key, null)
  }

  /** Tells whether the record removes one of two rows. */
  follow(record: Item, isRepeat: boolean): boolean {
    const holder = this.holders.get(record.key)
    if (holder === undefined && this.suspects.size === 0) return false
    const [target, { key }, { transaction }] = [record.target as RowTarget, record, stampIn(record)]
    if (transaction !== '' && transaction !== this.#suspected) this.#enter(transaction)
    if (holder !== undefined) this.holders.set(key, leaves(target) ? null : rowOf(record))
    const suspicion = this.suspects.get(key) ?? this.suspects.get(EVERY_KEY)
    if (leaves(target)) return suspicion !== undefined && (suspicion !== 'if whole' || dataOf(record) !== key)
    // Where Postgres can defer a key, its deletes bring the whole old row, so a move needs no more doubt than an insert.
    const showsDeferral = transaction !== '' && target.upstream?.connector === 'postgresql'
    if (holder && !isRepeat && moves(target) && !showsDeferral) {
      this.#suspect(key, transaction === '' ? 'lasting' : 'any')
    } else if (holder && !isRepeat && arrives(target) && transaction !== '') {
      const isBlank = looksPadded(target, holder) || looksPadded(target, rowOf(record))
      this.#suspect(key, suspicion ?? (isBlank ? 'any' : 'if whole'))
    } else if (suspicion === 'if whole' && target.action === 'update' && !target.isBlind) {
      this.#suspect(key, 'any')
    }
    return false
  }

  #suspect(key: string, suspicion: Suspicion): void {
    if (this.suspects.size < MAX_STORED_KEYS) this.suspects.set(key, suspicion)
    else if (suspicion !== 'if whole' || !this.suspects.has(EVERY_KEY)) this.suspects.set(EVERY_KEY, suspicion)
    this.isChanged = true
  }

  #enter(transaction: string): void {
    this.#suspected = transaction
    for (const [key, suspicion] of this.suspects) {
      if (suspicion !== 'lasting') this.isChanged = this.suspects.delete(key)
    }
  }
}

/** One attempt at a batch. */
class Watch {
  readonly positions: Positions = new Map()
  readonly #states: TableStates
  readonly #earlier: Positions
  readonly #records: Item[] = []
  readonly #repeats = new Set<Item>()
  readonly #lanes = new Map<string, Lane>()
  readonly #lanesByTarget = new Map<RowTarget, Map<Item['origin'], Lane>>()
  /** By {@link keyPlace}. */
  readonly #holders = new Map<string, Lane['holders']>()
  readonly #met = new Set<RowTarget | string>()

  constructor(states: TableStates, earlier: Positions) {
    this.#states = states
    this.#earlier = earlier
  }

  async survey(batch: Pick<Batch<Item>, 'chunks'>): Promise<void> {
    for await (const records of batch.chunks()) {
      for (const record of records) {
        const target = record.target as RowTarget
        this.#records.push(record)
        const isArrival = arrives(target)
        if (!isArrival && !(target.isStamped && leaves(target))) continue
        const [lane, stamp] = [this.#laneOf(record), stampIn(record)]
        if (isArrival && this.#isRepeat(lane, stamp, moves(target))) this.#repeats.add(record)
        else lane.survey(record, stamp, isArrival)
      }
    }
    for (const lane of this.#lanes.values()) lane.endSurvey()
  }

  /** Has a table's keys looked up ahead of its first write. The answer comes with the next round trip. */
  lookUp({ binding }: Step, transaction: Transaction): void {
    if (this.#met.has(binding.target)) return
    const place = keyPlace(binding.target)
    const holders = this.#met.has(place) ? undefined : this.#holders.get(place)
    this.#met.add(binding.target).add(place)
    if (!holders?.size) return
    const keys = [...holders.keys()]
    const check = ({ rows }: Result): void => {
      for (const [index, [json]] of rows.entries()) {
        if (json) holders.set(keys[index] ?? '', () => JSON.parse(json) as ReturnType<Row>)
      }
    }
    transaction.add([{ sql: storedRows(binding), values: columnsOf(keys, binding.keyLength), check, isReused: true }])
  }

  async judge(transaction: Transaction): Promise<void> {
    if ([...this.#holders.values()].some(({ size }) => size > 0)) await transaction.flush()
    for (const record of this.#records) {
      const target = record.target as RowTarget
      if (target.action === 'truncate') this.#empty(quoteTable(target.table))
      else if (this.#laneOf(record).follow(record, this.#repeats.has(record))) throw this.#stop(record)
    }
    for (const { table, partition, stored, isChanged } of this.#lanes.values()) {
      const state = isChanged && (await this.#states.lock(transaction, table))
      if (!state) continue
      const entries = Object.entries({ ...state.sharedKeys, [partition]: stored })
      const sharedKeys = Object.fromEntries(entries.filter(([, { keys }]) => keys.length > 0))
      this.#states.set(table, { ...state, sharedKeys })
    }
  }

  /** The rows of one COPY share a position, so an insert is a repeat only once its transaction has been further. */
  #isRepeat({ table, partition }: Lane, stamp: Stamp, isMove: boolean): boolean {
    if (stamp.transaction === '' || stamp.position === '') return false
    const [place, position] = [`${table} ${partition}`, Number(stamp.position)]
    let positions = this.positions.get(place)
    if (!positions) this.positions.set(place, (positions = new Map<string, number>()))
    const furthest = positions.get(stamp.transaction) ?? this.#earlier.get(place)?.get(stamp.transaction) ?? -1
    if (position > furthest) positions.set(stamp.transaction, position)
    return isMove ? position <= furthest : position < furthest
  }

  #empty(table: string): void {
    for (const lane of this.#lanes.values()) {
      if (lane.table === table) for (const key of lane.holders.keys()) lane.holders.set(key, null)
    }
  }

  #laneOf({ target: given, origin }: Item): Lane {
    const target = given as RowTarget
    let byOrigin = this.#lanesByTarget.get(target)
    const known = byOrigin?.get(origin)
    if (known) return known
    const [table, place] = [quoteTable(target.table), keyPlace(target)]
    const partition = `${origin.topic} ${origin.partition} ${target.upstream?.table ?? ''}`
    let lane = this.#lanes.get(`${place} ${partition}`)
    if (!lane) {
      const holders = this.#holders.get(place) ?? new Map<string, Row | null>()
      this.#holders.set(place, holders)
      lane = new Lane(table, partition, holders, this.#states.get(table)?.sharedKeys?.[partition])
      this.#lanes.set(`${place} ${partition}`, lane)
    }
    if (!byOrigin) this.#lanesByTarget.set(target, (byOrigin = new Map<Item['origin'], Lane>()))
    byOrigin.set(origin, lane)
    return lane
  }

  #stop(at: Item): FatalError {
    const table = quoteTable((at.target as RowTarget).table)
    const advice =
      'Following that needs transaction.topic on the sink, and provide.transaction.metadata=true on the source. Set ' +
      "both, move the connector's offsets past this transaction, and take a new snapshot with snapshot.scope=whole."
    const forget = this.#states.forgetting(table, 'sharedKeys')
    return new FatalError(`Two rows of ${table} shared a key within a source transaction, as when keys shift or swap`, {
      hint: hintWith(advice, [["If the source's key is not deferrable, the row only came twice. To go on", forget]]),
      at,
    })
  }
}

export class SharedKeys {
  readonly #states: TableStates
  readonly #positions: Positions = new Map()
  #positionCount = 0
  /** Watching takes a walk of its own, which a connector of plain records is spared. */
  #isNeeded: boolean | undefined
  #watch: Watch | undefined

  constructor(states: TableStates) {
    this.#states = states
  }

  /** Gives what must see the steps of each walk before they are written. */
  async watch(batch: Pick<Batch<Item>, 'chunks'>, transaction: Transaction): Promise<(chunks: Steps) => Steps> {
    this.#isNeeded ??= [...this.#states.all().values()].some(({ sharedKeys = {} }) => Object.keys(sharedKeys).length)
    const watch = (this.#watch = this.#isNeeded ? new Watch(this.#states, this.#positions) : undefined)
    await watch?.survey(batch)
    return (chunks) => this.#through(chunks, watch, transaction)
  }

  /** Once every row is on its way: stops at the first delete that may have removed the wrong one of two rows. */
  async judge(transaction: Transaction): Promise<void> {
    await this.#watch?.judge(transaction)
  }

  committed(): void {
    if (this.#positionCount > MAX_POSITIONS) this.#positions.clear()
    if (this.#positions.size === 0) this.#positionCount = 0
    for (const [place, positions] of this.#watch?.positions ?? []) {
      const known = this.#positions.get(place) ?? new Map<string, number>()
      for (const [transaction, position] of positions) known.set(transaction, position)
      this.#positions.set(place, known)
      this.#positionCount += positions.size
    }
    this.#watch = undefined
  }

  async *#through(chunks: Steps, watch: Watch | undefined, transaction: Transaction): Steps {
    for await (const steps of chunks) {
      if (watch) {
        for (const step of steps) watch.lookUp(step, transaction)
      } else if (steps.some(({ binding }) => arrives(binding.target))) {
        this.#isNeeded = true
        throw new StartOver()
      }
      yield steps
    }
  }
}
