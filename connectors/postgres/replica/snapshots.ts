// A snapshot of a table that has rows already. Its records do not say whether it covers the whole table, so the rows
// that it leaves out are looked for once it has ended: they are those whose xmin is older than its first write.
import { FatalError, type SinkContext } from '../../../sdk/index.ts'
import { only, type Table } from '../database/catalog.ts'
import type { Transaction } from '../database/transaction.ts'
import { INCREMENTAL } from '../encode/snapshot-marks.ts'
import { DELETED_AT, isLive } from '../history/names.ts'
import { parseTableName, quote, quoteTable, type QualifiedName } from '../names.ts'
import type { Options } from '../options.ts'
import type { Item, RowTarget, SnapshotMark } from '../target.ts'
import { StartOver } from '../write/setbacks.ts'
import type { Progress, StoredSnapshot, TableStates } from './table-states.ts'

/** Where nothing proves that a snapshot has ended, this long without a row of it does: when idle, and when busy. */
const SILENCE_MS = { quiet: 10_000, busy: 60_000 }
/** Incremental snapshots have no id, so rows that come within this time of each other are taken for one. */
const INCREMENTAL_GAP_MS = 600_000
const SEEN_AT_STEP_MS = 3000

/** `$1` is the first transaction that counts as new. A frozen row's xmin may have wrapped round into the future. */
function isOld(alias: string): string {
  return `age(${alias}.xmin) NOT BETWEEN -100000000 AND age(($1::int8 % 4294967296)::text::xid)`
}

const CHOICE =
  'If the snapshot is of the whole table, set snapshot.scope=whole, and the rows that it leaves out are deleted. If it ' +
  'is of a filtered part, or others write to the table too, set snapshot.scope=partial, and they stay.'

function isAnother(current: StoredSnapshot, mark: SnapshotMark): boolean {
  if (mark.id === INCREMENTAL && current.id === INCREMENTAL) return Date.now() - current.seenAt > INCREMENTAL_GAP_MS
  if (mark.id === current.id) return false
  if (mark.id === INCREMENTAL || current.id === INCREMENTAL) return true
  return mark.edge === 'first' || mark.run !== current.run || current.hasTableEnded || current.isPast
}

/** Whether a snapshot is the source's new attempt at one that it did not finish. */
function restarts(current: StoredSnapshot, { id, run }: SnapshotMark): boolean {
  const isUnfinished = current.isWhole && !current.hasEnded && !current.isPast
  return isUnfinished && id !== INCREMENTAL && current.id !== INCREMENTAL && (run === null || run !== current.run)
}

/** Whether a row is of an earlier attempt at the snapshot that is under way. */
function precedes({ id, run, takenAt }: SnapshotMark, current: StoredSnapshot | undefined): boolean {
  if (!current?.isWhole || current.id === INCREMENTAL || current.isPast) return false
  return id !== current.id && run !== current.run && takenAt < current.takenAt
}

function advanced(progress: Progress | undefined, { edge }: SnapshotMark): Progress {
  return {
    hasMiddle: (progress?.hasMiddle ?? false) || edge === null,
    hasTableEnded: (progress?.hasTableEnded ?? false) || edge === 'last' || edge === 'end',
  }
}

/** A table that has brought just a first row may have no more. */
const hasBrokenOff = (progress: Progress | undefined): boolean => !!progress?.hasMiddle && !progress.hasTableEnded

export interface Entry {
  readonly record: Item
  readonly table: Table
  readonly source: string
  readonly hasRows: () => Promise<boolean>
  /** Whether this transaction has written to the table. */
  readonly isWritten: boolean
  /** Whether these are the first rows since the offsets were reset. All that followed them will come again too. */
  readonly isReplay: boolean
}

interface Open {
  readonly name: string
  readonly source: string
  readonly snapshot: StoredSnapshot
}

export class Snapshots {
  readonly #states: TableStates
  readonly #options: Options
  readonly #context: SinkContext
  /** Attempts whose rows are left out, since a later one in the same batch replaces them. */
  readonly #superseded = new Set<string>()
  /** The rows of such attempts that this transaction has left out. */
  #late: { readonly name: string; readonly source: string; readonly mark: SnapshotMark }[] = []
  /** Whether there may be a snapshot that no change has followed yet. */
  #hasUnfollowed = true

  constructor(states: TableStates, options: Options, context: SinkContext) {
    this.#states = states
    this.#options = options
    this.#context = context
  }

  begin(): void {
    this.#late = []
    this.#hasUnfollowed = true
  }

  /** Whether the rows are of an attempt that the source gave up. They may come late, from another partition. */
  isSuperseded({ table, upstream, snapshot: mark }: RowTarget): boolean {
    if (!mark || !upstream || mark.id === INCREMENTAL) return false
    const [name, source] = [quoteTable(table), upstream.table]
    const isLate = this.#superseded.has(`${name} ${source} ${mark.id}`) || precedes(mark, this.#current(name, source))
    if (isLate) this.#late.push({ name, source, mark })
    return isLate
  }

  /** Notes a row of a snapshot, and tells whether it begins a new one. */
  async enter(transaction: Transaction, mark: SnapshotMark, entry: Entry): Promise<boolean> {
    const [name, { source }] = [quoteTable(entry.table), entry]
    const cached = this.#current(name, source)
    const isNoted = cached?.id === mark.id && cached.hasMiddle && Date.now() - cached.seenAt < SEEN_AT_STEP_MS
    if (isNoted && mark.edge === null) return false
    await this.#states.lock(transaction, name)
    const earlier = this.#current(name, source)
    const xid = (await transaction.flush({ sql: 'SELECT txid_current()' }))[0]?.[0] ?? '0'
    const isNew = !earlier || isAnother(earlier, mark)
    const current = isNew ? await this.#start(transaction, mark, entry, earlier, xid) : earlier
    if (
      mark.edge === 'first' &&
      (current.firstId ?? mark.id) !== mark.id &&
      this.#options.snapshotScope !== 'partial'
    ) {
      throw new FatalError(`Two snapshots of ${name} have run into each other, so it may hold rows that are gone`, {
        hint: 'Set snapshot.scope=partial to go on. Then take a new snapshot with snapshot.scope=whole.',
        at: entry.record,
      })
    }
    const snapshot = {
      ...current,
      id: mark.id,
      seenAt: Date.now(),
      // Another task may have begun it in a transaction that is younger than this one.
      since: BigInt(xid) < BigInt(current.since) ? xid : current.since,
      firstId: current.firstId ?? (mark.edge === 'first' ? mark.id : null),
      ...advanced(current, mark),
    }
    this.#states.setSource(name, source, { snapshot })
    this.#hasUnfollowed = true
    await this.#noteEnd(transaction, mark)
    return isNew
  }

  /** Notes that the source is streaming changes. */
  async follow(transaction: Transaction): Promise<void> {
    if (this.#hasUnfollowed)
      await this.#update(
        transaction,
        ({ isPast }) => !isPast,
        () => ({ isPast: true }),
      )
    this.#hasUnfollowed = false
  }

  hasDue(isQuiet: boolean): boolean {
    return this.#all().some(({ snapshot }) => this.#isDue(snapshot, isQuiet))
  }

  /** Decides the fate of the rows that the snapshots which have ended left out. */
  async conclude(
    transaction: Transaction,
    isQuiet: boolean,
    tableOf: (name: QualifiedName) => Promise<Table | null>,
    remove: (table: Table, sql: string, snapshot: StoredSnapshot) => Promise<void>,
  ): Promise<void> {
    await this.#noteLate(transaction)
    for (const { name, source } of this.#all().filter(({ snapshot }) => this.#isDue(snapshot, isQuiet))) {
      const state = await this.#states.lock(transaction, name)
      const snapshot = this.#current(name, source)
      if (!snapshot || !this.#isDue(snapshot, isQuiet)) continue
      this.#refuseFalseRestart(name, snapshot)
      const table = await tableOf(parseTableName(name) as QualifiedName)
      const sql = table && (await this.#verdict(transaction, table, snapshot, table.oid === state?.oid))
      if (table && sql) await remove(table, sql, snapshot)
      this.#states.setSource(name, source, { snapshot: { ...snapshot, isPending: false } })
    }
  }

  #current(name: string, source: string): StoredSnapshot | undefined {
    return this.#states.get(name)?.sources[source]?.snapshot
  }

  #all(): Open[] {
    const all: Open[] = []
    for (const [name, { sources }] of this.#states.all()) {
      for (const [source, { snapshot }] of Object.entries(sources)) if (snapshot) all.push({ name, source, snapshot })
    }
    return all
  }

  async #update(
    transaction: Transaction,
    isMeant: (snapshot: StoredSnapshot) => boolean,
    change: (snapshot: StoredSnapshot) => Partial<StoredSnapshot>,
  ): Promise<void> {
    for (const { name, source } of this.#all().filter(({ snapshot }) => isMeant(snapshot))) {
      await this.#states.lock(transaction, name)
      const snapshot = this.#current(name, source)
      if (snapshot && isMeant(snapshot))
        this.#states.setSource(name, source, { snapshot: { ...snapshot, ...change(snapshot) } })
    }
  }

  /** The row that ends a snapshot may be in a table that is not read, so only a table that broke off shows this. */
  #wasCutShort(id: string, { hasTableEnded }: Progress): boolean {
    if (!hasTableEnded) return true
    return this.#all().some(({ snapshot }) => hasBrokenOff(snapshot.id === id ? snapshot : snapshot.replaces?.[id]))
  }

  async #noteLate(transaction: Transaction): Promise<void> {
    for (const { name, source, mark } of this.#late.splice(0)) {
      await this.#states.lock(transaction, name)
      const current = this.#current(name, source)
      if (!current) continue
      const replaces = { ...current.replaces, [mark.id]: advanced(current.replaces?.[mark.id], mark) }
      this.#states.setSource(name, source, { snapshot: { ...current, replaces, isPending: true } })
      await this.#noteEnd(transaction, mark)
    }
  }

  /** A last row that comes late may show that its snapshot did not break off, so those that replace it are judged anew. */
  async #noteEnd(transaction: Transaction, { id, edge }: SnapshotMark): Promise<void> {
    if (edge !== 'last' && edge !== 'end') return
    const ended = { hasMiddle: true, hasTableEnded: true }
    await this.#update(
      transaction,
      ({ replaces }) => replaces?.[id] !== undefined,
      ({ replaces }) => ({ isPending: true, ...(edge === 'end' && { replaces: { ...replaces, [id]: ended } }) }),
    )
    if (edge !== 'end') return
    await this.#update(
      transaction,
      (snapshot) => snapshot.id === id,
      () => ({ hasTableEnded: true, hasEnded: true }),
    )
  }

  #refuseFalseRestart(name: string, { replaces = {} }: StoredSnapshot): void {
    const isBorneOut = Object.entries(replaces).every(([id, progress]) => this.#wasCutShort(id, progress))
    if (isBorneOut || this.#options.snapshotScope === 'whole') return
    throw new FatalError(`A snapshot of ${name} has overtaken the last rows of an earlier one, which it replaces`, {
      hint:
        'Set snapshot.scope=whole to go on. If the later snapshot is of a filtered part, the table then lacks rows, so ' +
        'take a new snapshot of all of it.',
    })
  }

  /** A table that is named after its source has no other. */
  async #isShared(transaction: Transaction, table: Table): Promise<boolean> {
    if (this.#options.tableNameFormat === null) return false
    return (await this.#states.sourcesOf(transaction, quoteTable(table))).length > 1
  }

  async #start(
    transaction: Transaction,
    mark: SnapshotMark,
    { record, table, source, hasRows, isWritten, isReplay }: Entry,
    earlier: StoredSnapshot | undefined,
    since: string,
  ): Promise<StoredSnapshot> {
    const { key, columns } = record.target as RowTarget
    const name = quoteTable(table)
    const isRestart = earlier !== undefined && restarts(earlier, mark) && this.#wasCutShort(earlier.id, earlier)
    if (isRestart && isWritten) {
      this.#superseded.add(`${name} ${source} ${earlier.id}`)
      throw new StartOver()
    }
    const { id, run, takenAt } = mark
    const flags = { firstId: null, hasMiddle: false, hasTableEnded: false, hasEnded: false, isPast: false }
    const replaced = isRestart && {
      replaces: {
        ...earlier.replaces,
        [earlier.id]: { hasMiddle: earlier.hasMiddle, hasTableEnded: earlier.hasTableEnded },
      },
    }
    const fresh = { id, run, takenAt, seenAt: 0, since, ...flags, isWhole: false, isPending: false, ...replaced }
    // Shards that are merged into one table each bring a first snapshot, and none is to be taken for the whole.
    const isShared = await this.#isShared(transaction, table)
    if ((isShared && !earlier) || (isReplay && key.length > 0)) return fresh
    if (!(await hasRows())) return { ...fresh, isWhole: true }
    if (isWritten && id !== INCREMENTAL) {
      const hint = 'Restart the task. If it stops again, let the sink turn foreign keys off: see the Postgres guide.'
      throw new FatalError(`A snapshot of ${name} cannot be told from the rows just before it`, { hint, at: record })
    }
    const scope = isRestart && !isShared ? 'whole' : this.#options.snapshotScope
    if (key.length > 0) return { ...fresh, isWhole: isRestart && !isShared, isPending: true }
    if (scope === null || isShared) {
      const hint = isShared ? "Delete this source's rows from the table, and give it a primary key." : CHOICE
      throw new FatalError(`A snapshot would double the rows of ${name}, which has no key`, { hint, at: record })
    }
    return { ...fresh, isWhole: scope === 'whole', isPending: true, alikeBy: columns.map((column) => column.name) }
  }

  #isDue({ id, isPending, hasTableEnded, isPast, seenAt }: StoredSnapshot, isQuiet: boolean): boolean {
    if (!isPending) return false
    // With transactions in order, no change is let through until every partition has shown all of its snapshot.
    if (hasTableEnded && (isQuiet || isPast) && this.#context.transactionFormat !== null) return true
    const mayHaveEnded = hasTableEnded || isPast || id === INCREMENTAL
    return mayHaveEnded && Date.now() - seenAt > SILENCE_MS[isQuiet ? 'quiet' : 'busy']
  }

  /** The SQL that deletes what the snapshot has replaced, if there is anything. */
  async #verdict(
    transaction: Transaction,
    table: Table,
    { id, since, takenAt, isWhole, hasTableEnded, alikeBy }: StoredSnapshot,
    isSameTable: boolean,
  ): Promise<string | undefined> {
    const isLeftOut = `${isOld('t')} AND ${isLive(table, this.#options)}`
    const old = `FROM ${only(table)} t WHERE ${isLeftOut}`
    const scope = isWhole ? 'whole' : this.#options.snapshotScope
    if (scope === 'partial') {
      const row = (alias: string): string =>
        `ROW(${(alikeBy ?? []).map((name) => `${alias}.${quote(name)}`).join()})::text`
      return (
        alikeBy && `DELETE ${old} AND ${row('t')} IN (SELECT ${row('n')} FROM ${only(table)} n WHERE NOT ${isOld('n')})`
      )
    }
    const [[count] = []] = await transaction.flush({ sql: `SELECT count(*) ${old}`, values: [since] })
    if (count === '0') return undefined
    // Where a row may be old although the snapshot had it, or is not the snapshot's to replace, nothing is deleted.
    const writesEveryRow = !table.runsCodeAsReplica && table.columns.some((column) => !column.isAlwaysIdentity)
    const isCertain = hasTableEnded && isSameTable && writesEveryRow && !(await this.#isShared(transaction, table))
    // With no key, a row that the snapshot has brought again cannot be told from one that is gone.
    const marking = `UPDATE ${only(table)} t SET ${DELETED_AT} = to_timestamp(${takenAt / 1000}) WHERE ${isLeftOut}`
    if (scope === 'whole' && isCertain) return this.#options.softDeletes && !alikeBy ? marking : `DELETE ${old}`
    const kind = id === INCREMENTAL ? 'An incremental snapshot' : 'A snapshot'
    throw new FatalError(
      `${kind} of ${quoteTable(table)} has left out ${count ?? ''} of the rows that the table holds`,
      {
        hint: isCertain
          ? CHOICE
          : 'Nothing shows that it covered them. Delete those that the source lacks, and set snapshot.scope=partial to go ' +
            'on. A blocking snapshot under snapshot.scope=whole deletes them by itself.',
      },
    )
  }
}
