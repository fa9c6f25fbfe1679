import { FatalError } from '../../faults.ts'
import type { TopicPartition } from '../../record.ts'
import type { SinkContext } from '../../sink.ts'
import { isSameTable, tableLabel, type SourceTable } from '../source-table.ts'
import { driftBetween } from './drift.ts'
import { describeRow, Fold, movePage, ORDER_HINT, rowId } from './fold.ts'
import { KeylessRows } from './keyless.ts'
import { RowPages } from './pages.ts'
import type { ChangeConfig, ChangeStep } from './step.ts'
import type { Notebook, Page, RowStore, StepRecord } from './store.ts'
import { TimedChange } from './timed-change.ts'
import { Versions } from './versions.ts'

/** Names of places can be made of data, and so be new for ever. */
const MOST_PLACES = 10_000

export interface ApplierOptions {
  readonly config: ChangeConfig
  readonly context: Pick<SinkContext, 'transactionFormat' | 'rawConfig' | 'count'>
  readonly notebook: Notebook
  /** Tells the user how to give each table a place of its own. */
  readonly placeHint: string
}

interface Place<Item> {
  readonly name: string
  readonly versions: Versions
  /** The table that was last found to belong here. */
  table?: SourceTable
  /** One of the batch's records for it. */
  record?: Item | undefined
  /** As it was before the chunk in hand. */
  highWater: bigint
  /** Set once it has had a row with no key. */
  keyless?: KeylessRows
}

/** The page with a place's notes. A sink that finds the place gone removes it. */
export const placePage = (place: string): string => JSON.stringify([place])

/**
 * Applies changes to a target that has no transactions, so that it ends equal to its source through replays, key changes,
 * left-out values, truncates and added partitions, or throws a `FatalError` that says why it cannot.
 */
export class ChangeApplier<Item extends StepRecord> {
  readonly #options: ApplierOptions
  readonly #isSequenced: boolean
  readonly #places = new Map<string, Place<Item>>()
  readonly #touched = new Set<Place<Item>>()
  #pages = new RowPages()
  #spreadTopics: ReadonlySet<string> = new Set()
  #lastRemoval: TimedChange<Item> | undefined

  constructor(options: ApplierOptions) {
    this.#options = options
    this.#isSequenced = options.context.transactionFormat !== null
  }

  /** For a sink that knows its partitions ahead. Otherwise they are learnt from the records. */
  expect(partitions: readonly TopicPartition[]): void {
    this.#spreadTopics = new Set(partitions.filter(({ partition }) => partition > 0).map(({ topic }) => topic))
  }

  /** Whether the place has had change events, as far as the last batch has shown. */
  givesVersions(place: string): boolean {
    return (this.#places.get(place)?.versions.partitions ?? 0) > 0
  }

  /** Applies one batch, and flushes the store. */
  async apply(chunks: AsyncIterable<readonly Item[]>, store: RowStore<Item>): Promise<void> {
    try {
      for await (const records of chunks) await this.#applyChunk(records, store)
      await store.flush()
    } catch (error) {
      this.forget()
      throw error
    }
  }

  /** Notes that the batch is durable. If it is not called, {@link forget} must be. */
  async commit(store: RowStore<Item>): Promise<void> {
    const places = [...this.#touched]
    try {
      for (const { versions } of places) versions.noteApplied()
      await this.#writeNotes()
      await this.#learnFromOtherTasks(store)
      const used = [...this.#pages.used]
      this.#pages = new RowPages()
      if (used.length > 0) await this.#options.notebook.write(new Map(used.map((id) => [id, null])))
    } catch (error) {
      this.forget()
      throw error
    }
    for (const place of places) {
      place.record = undefined
      place.keyless?.endBatch()
    }
    this.#touched.clear()
    if (this.#places.size > MOST_PLACES) this.forget()
  }

  /** The next batch starts from the stored notes, as after a crash. */
  forget(): void {
    this.#places.clear()
    this.#touched.clear()
    this.#pages = new RowPages()
    this.#lastRemoval = undefined
  }

  async #applyChunk(records: readonly Item[], store: RowStore<Item>): Promise<void> {
    const changes: TimedChange<Item>[] = []
    let place: Place<Item> | undefined
    let mayCross = false
    for (const known of this.#touched) known.highWater = known.versions.highWater
    for (const record of records) {
      const { step } = record.target
      if (place?.name !== step.place) place = this.#places.get(step.place) ?? (await this.#load(step.place, records))
      if (step.table && !(place.table && isSameTable(step.table, place.table)))
        await this.#admit(place, record, step.table)
      if (this.#lastRemoval && !step.table && this.#isTombstoneOfLast(record)) continue
      const change = this.#time(place, record)
      this.#lastRemoval = step.table && (step.action === 'delete' || step.action === 'leave') ? change : undefined
      changes.push(change)
      mayCross ||= change.mayCross
    }
    // Each partition's ticks rise, so this only merges the partitions.
    if (mayCross) changes.sort((one, other) => (one.tick < other.tick ? -1 : one.tick > other.tick ? 1 : 0))

    let start = 0
    for (let end = 0; end < changes.length; end++) {
      const change = changes[end] as TimedChange<Item>
      if (change.step.action !== 'truncate') continue
      await this.#applyRows(changes.slice(start, end), store)
      await this.#truncate(change, store)
      start = end + 1
    }
    await this.#applyRows(start === 0 ? changes : changes.slice(start), store)
  }

  #isTombstoneOfLast({ target: { step }, key, origin }: Item): boolean {
    const last = this.#lastRemoval
    return (
      step.action === 'delete' && last?.key === key && last.step.place === step.place && last.record.origin === origin
    )
  }

  async #load(wanted: string, records: readonly Item[]): Promise<Place<Item>> {
    const names = [...new Set(records.map(({ target }) => target.step.place))].filter((name) => !this.#places.has(name))
    const pages = await this.#options.notebook.read(names.map(placePage))
    names.forEach((name, at) => {
      const versions = new Versions(name, pages[at] ?? {}, this.#isSequenced)
      this.#places.set(name, { name, versions, highWater: versions.highWater })
    })
    return this.#places.get(wanted) as Place<Item>
  }

  /** The table is noted before its first row is written, and tasks that raced for the place then find each other. */
  async #admit(place: Place<Item>, record: Item, table: SourceTable): Promise<void> {
    const isKnown = place.versions.tables.some((other) => isSameTable(other.table, table))
    this.#requireAlone(place, record)
    place.table = table
    if (isKnown || (this.#options.config['merge.tables'] && place.versions.partitions > 0)) return
    place.versions.noteTable(record.origin, table)
    this.#touched.add(place)
    await this.#exchangeNotes(place)
    this.#requireAlone(place, record)
  }

  async #exchangeNotes({ name, versions }: Place<Item>): Promise<void> {
    await this.#writeNotes()
    const [page = {}] = await this.#options.notebook.read([placePage(name)])
    versions.learn(page)
  }

  #requireAlone({ name, versions }: Place<Item>, { target, origin }: Item): void {
    const { table, routerField } = target.step
    const other = table && versions.tables.find((known) => !isSameTable(known.table, table))
    if (!other || this.#options.config['merge.tables']) return
    const topics =
      other.topic === origin.topic
        ? `Their topic is ${origin.topic}`
        : `Their topics are ${other.topic} and ${origin.topic}`
    const toldApart = routerField === undefined ? '' : `, where ${routerField} would not tell their rows apart`
    throw new FatalError(
      `Both ${tableLabel(other.table)} and ${tableLabel(table)} would be written to ${name}${toldApart}. ${topics}`,
      {
        hint: `${this.#options.placeHint} If they belong together and share no key, or the source was only renamed, set merge.tables=true.`,
      },
    )
  }

  #time(place: Place<Item>, record: Item): TimedChange<Item> {
    const { versions } = place
    // The positions of different sources say nothing about each other.
    const change = new TimedChange(record, !this.#options.config['merge.tables'])
    if (!change.step.table && versions.partitions === 0) return change
    if (!place.record) {
      place.record = record
      place.highWater = versions.highWater
      this.#touched.add(place)
    }
    versions.time(change)
    if (change.formerColumns !== undefined) this.#refuseDrift(change.step, change.formerColumns)
    if (this.#isSequenced || change.position === null) return change
    change.mayCross =
      versions.partitions > 1 || record.origin.partition > 0 || this.#spreadTopics.has(record.origin.topic)
    return change
  }

  /** A snapshot brings the rows' new values itself, and merged tables may each have columns of their own. */
  #refuseDrift({ place, table, action, columns }: ChangeStep, former: string): void {
    const { config } = this.#options
    if (!table || !columns || action === 'snapshot' || config['merge.tables'] || config['schema.drift'] === 'ignore')
      return
    const drift = driftBetween(former, columns)
    if (drift === undefined) return
    throw new FatalError(`${tableLabel(table)} ${drift}. No event says so for the rows that are in ${place}`, {
      hint: 'Set schema.drift=ignore to go on, and have the source send a snapshot of the table. Then remove that key.',
    })
  }

  async #truncate(change: TimedChange<Item>, store: RowStore<Item>): Promise<void> {
    const { record, step, tick, time, mayCross, isRepeat, hasGoneBack } = change
    const versions = change.versions as Versions
    const refuse = (reason: string, hint: string): never => {
      const table = step.table ? tableLabel(step.table) : 'a table'
      throw new FatalError(`The truncate of ${table} cannot be applied to ${step.place}: ${reason}`, { hint })
    }
    if (this.#options.config['merge.tables']) refuse('other tables may be there too', this.#options.placeHint)
    const isUnordered = (!isRepeat && hasGoneBack) || (store.versions === 'ignored' && versions.highWater > tick)
    if (mayCross && isUnordered) refuse("nothing tells which of the other partitions' rows came before it", ORDER_HINT)
    // Its rows are gone already, and a later truncate has seen to those that followed.
    if (tick < versions.truncated) return
    await store.flush()
    versions.noteTruncate(record.origin, tick, time)
    await this.#writeNotes()
    await store.truncate(record, versions.truncatedVersion)
  }

  #needsStoredRow({ step, tick, versions, mayCross, isRepeat }: TimedChange<Item>, store: RowStore<Item>): boolean {
    if (step.kept || step.isPartial || step.action === 'leave' || step.action === 'arrive') return true
    if (!versions) return false
    if (mayCross && (step.action === 'delete' || tick < versions.overtaken)) return true
    return (
      store.versions === 'stored' && (isRepeat || (mayCross && tick < (this.#places.get(step.place)?.highWater ?? 0n)))
    )
  }

  async #applyRows(all: readonly TimedChange<Item>[], store: RowStore<Item>): Promise<void> {
    const changes: TimedChange<Item>[] = []
    const hard: TimedChange<Item>[] = []
    const keyless = new Map<string, TimedChange<Item>[]>()
    for (const change of all) {
      if (change.versions && change.tick < change.versions.truncated) continue
      const { place, action } = change.step
      if (change.marks !== undefined && !keyless.get(place)?.push(change)) keyless.set(place, [change])
      if (action === 'start') continue
      changes.push(change)
      if (this.#needsStoredRow(change, store)) hard.push(change)
    }
    for (const [name, some] of keyless) await this.#admitKeyless(this.#places.get(name) as Place<Item>, some, store)
    if (hard.length > 0) {
      const fold = await this.#fold(hard, store)
      for (const change of changes) fold.apply(change)
      this.#requireComplete(fold)
      if (fold.superseded > 0) this.#options.context.count('changes_superseded', fold.superseded)
      for (const { versions, record, tick } of hard) versions?.noteBegun(record.origin, tick)
      if (this.#pages.unstored.size > 0) await this.#options.notebook.write(new Map(this.#pages.unstored))
      this.#pages.unstored.clear()
      await this.#writeNotes()
      await store.write(fold.writes)
    } else if (changes.length > 0) {
      await store.write(changes)
    }
  }

  async #admitKeyless(place: Place<Item>, changes: readonly TimedChange<Item>[], store: RowStore<Item>): Promise<void> {
    const { config, notebook } = this.#options
    const { record } = changes[0] as TimedChange<Item>
    if (store.hasRows && place.versions.hadRows === undefined && !config['merge.tables']) {
      place.versions.noteHadRows(record.origin, await store.hasRows(record))
      await this.#exchangeNotes(place)
    }
    const options = { notebook, isSequenced: this.#isSequenced, keepsRepeats: config['keyless.repeats'] === 'keep' }
    place.keyless ??= new KeylessRows(place.name, place.versions, options)
    await place.keyless.admit(changes, async (change) => (await store.read([change]))[0] !== undefined)
  }

  /** Reads what the changes depend on. */
  async #fold(changes: readonly TimedChange<Item>[], store: RowStore<Item>): Promise<Fold<Item>> {
    const rows = new Map<string, { record: Item; key: string }>()
    const pageIds = new Set<string>()
    const want = (record: Item, key: string): string => {
      const id = rowId(record.target.step.place, key)
      if (!rows.has(id)) rows.set(id, { record, key })
      return id
    }
    changes.forEach((change, at) => {
      const { step, record, versions } = change
      const id = want(record, change.key)
      if (versions && versions.overtaken > 0n) pageIds.add(id)
      const previous = changes[at - 1]
      // The key in a header has lost its types, so the other half knows best how it is spelled.
      const isBeside = previous?.step.action === 'leave' && (this.#isSequenced || change.formerKey === undefined)
      if (step.action === 'arrive' && isBeside && previous.position === change.position) change.formerKey = previous.key
      if (change.formerKey !== undefined) want(record, change.formerKey)
      if (step.action === 'leave' || step.action === 'arrive') pageIds.add(movePage(change))
    })
    const ids = [...pageIds]
    await store.flush()
    const stored = await store.read([...rows.values()])
    this.#pages.load(ids, ids.length === 0 ? [] : await this.#options.notebook.read(ids))
    const found = new Map([...rows.keys()].map((id, at) => [id, stored[at]]))
    return new Fold(found, this.#pages, (record) => store.columnsOf(record))
  }

  #requireComplete({ incomplete }: Fold<Item>): void {
    const [first] = incomplete.values()
    if (!first) return
    if (this.#options.config['unavailable.value.missing'] === 'omit') {
      this.#options.context.count('unavailable_values', incomplete.size)
      return
    }
    const { change, columns } = first
    const cure = change.mayCross ? ORDER_HINT : 'Have the source send a snapshot of the table.'
    throw new FatalError(
      `The source did not send ${columns.join(', ')} for ${describeRow(change)} again, and ${change.step.place} has no earlier value`,
      { hint: `${cure} To go on without the value until then, set unavailable.value.missing=omit.` },
    )
  }

  async #writeNotes(): Promise<void> {
    const digests = new Map([...this.#touched].flatMap(({ keyless }) => keyless?.takePages() ?? []))
    if (digests.size > 0) await this.#options.notebook.write(digests)
    const pages = new Map<string, Page>()
    for (const { name, versions } of this.#touched) {
      const page = versions.takeChanges()
      if (page) pages.set(placePage(name), page)
    }
    if (pages.size > 0) await this.#options.notebook.write(pages)
  }

  /** A task notes a truncate before it removes rows, and this looks after rows are written, so one of the two sees them. */
  async #learnFromOtherTasks(store: RowStore<Item>): Promise<void> {
    const places = [...this.#touched]
    const isAlone = this.#isSequenced || Number(this.#options.context.rawConfig['tasks.max'] ?? 1) === 1
    if (isAlone || places.length === 0) return
    const pages = await this.#options.notebook.read(places.map(({ name }) => placePage(name)))
    for (const [at, place] of places.entries()) {
      const { versions, record, keyless } = place
      const { truncated } = versions
      versions.learn(pages[at] ?? {})
      if (record && versions.truncated > truncated) await store.truncate(record, versions.truncatedVersion)
      await keyless?.requireOnce()
    }
  }
}
