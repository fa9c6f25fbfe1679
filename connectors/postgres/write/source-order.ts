// The way to write a batch that Postgres refused: row by row in the source's order, under savepoints. One pass either
// applies it all, or finds every record that is bad.
import type { SourceTransaction } from '../../../sdk/index.ts'
import type { Table } from '../database/catalog.ts'
import type { Statement, StatementError } from '../database/statement.ts'
import { CHECK_CONSTRAINTS, DEFER_CONSTRAINTS, type Transaction } from '../database/transaction.ts'
import { BadRecords, type Failure } from './setbacks.ts'
import { inItsRole, needsParents, type Step } from './steps.ts'
import { parentsFirst } from './table-order.ts'
import { TRIAL_ROWS, tryEach, tryInOrder } from './trial.ts'
import { TooTangled, Untangler, type Refusal } from './untangler.ts'

/** A source transaction with more rows than this is applied as it is read. */
const MAX_HELD_ROWS = 2000
/** A pass ends once it has found this many bad records. */
const MAX_FAILURES = 10_000

/** What is applied whole or not at all: a source transaction, or one loose record. */
type Unit = readonly Step[]

function unitStatements(unit: Unit): Statement[] {
  const mayDefer = unit.some(({ binding: { table } }) => table.hasDeferrables || table.runsCode)
  return [...unit.flatMap(inItsRole), ...(mayDefer ? [CHECK_CONSTRAINTS, DEFER_CONSTRAINTS] : [])]
}

/** A transaction that is being applied bit by bit, under a savepoint of its own. */
class OpenUnit {
  readonly #transaction: Transaction
  readonly #untangler: Untangler
  /** One step for each table, to blame for a deferred constraint. */
  readonly #samples = new Map<string, Step>()
  refusal: Refusal | undefined

  constructor(transaction: Transaction) {
    this.#transaction = transaction
    this.#untangler = new Untangler(transaction)
    transaction.add([{ sql: 'SAVEPOINT unit' }])
  }

  async add(steps: Unit): Promise<void> {
    for (const step of steps) this.#samples.set(step.binding.table.name, step)
    await this.#untangler.add(steps, this.#refuse)
  }

  async finish(): Promise<void> {
    if (!this.refusal) await this.#untangler.finish(this.#refuse)
    const stumble = this.refusal
      ? undefined
      : await tryInOrder(this.#transaction, [[CHECK_CONSTRAINTS, DEFER_CONSTRAINTS]])
    const [any] = this.#samples.values()
    const step = this.#samples.get(stumble?.error.server.table ?? '') ?? any
    if (stumble && step) this.refusal = { step, error: stumble.error }
    this.#transaction.add([...(this.refusal ? [{ sql: 'ROLLBACK TO unit' }] : []), { sql: 'RELEASE unit' }])
  }

  readonly #refuse = (refusal: Refusal): boolean => {
    this.refusal = refusal
    return false
  }
}

class Pass {
  readonly #transaction: Transaction
  readonly #walk: () => AsyncIterable<readonly Step[]>
  readonly #failures: Failure[] = []
  /** Whole units that are yet to be tried. */
  #ready: Unit[] = []
  #readyRows = 0
  #current: Step[] = []
  #source: SourceTransaction | null = null
  #large: OpenUnit | undefined
  #snapshot: { readonly start: number; readonly tables: Set<Table> } | undefined

  constructor(walk: () => AsyncIterable<readonly Step[]>, transaction: Transaction) {
    this.#walk = walk
    this.#transaction = transaction
  }

  async run(): Promise<void> {
    try {
      await this.#applyAll()
    } catch (error) {
      // Without the bad records that were found so far, the set-wise way may well work.
      if (!(error instanceof TooTangled) || this.#failures.length === 0) throw error
    }
    if (this.#failures.length > 0) throw new BadRecords(this.#failures)
  }

  async #applyAll(): Promise<void> {
    let place = 0
    for await (const steps of this.#walk()) {
      for (const step of steps) {
        const { transaction } = step.record
        if (transaction === null || transaction !== this.#source) await this.#endUnit()
        this.#source = transaction
        if (needsParents(step)) {
          ;(this.#snapshot ??= { start: place, tables: new Set() }).tables.add(step.binding.table)
        } else {
          if (step.binding.target.action !== 'read') await this.#endSnapshot(place)
          if (this.#current.push(step) >= MAX_HELD_ROWS) await this.#continueLarge()
        }
        place++
      }
    }
    await this.#endUnit()
    await this.#endSnapshot(place)
    await this.#applyReady()
  }

  readonly #fail = ({ step, error }: Refusal): boolean => {
    if (this.#failures.push({ record: step.record, error }) >= MAX_FAILURES) throw new BadRecords(this.#failures)
    return true
  }

  async #continueLarge(): Promise<OpenUnit> {
    await this.#applyReady()
    const unit = (this.#large ??= new OpenUnit(this.#transaction))
    await unit.add(this.#current)
    this.#current = []
    this.#endPassIfRefused(unit)
    return unit
  }

  /** Tables may have been created under its savepoint, so the pass cannot go on without it. */
  #endPassIfRefused({ refusal }: OpenUnit): void {
    if (refusal && this.#fail(refusal)) throw new BadRecords(this.#failures)
  }

  async #endUnit(): Promise<void> {
    if (this.#large) {
      const unit = await this.#continueLarge()
      this.#large = undefined
      await unit.finish()
      this.#endPassIfRefused(unit)
    } else if (this.#current.length > 0) {
      this.#ready.push(this.#current)
      this.#readyRows += this.#current.length
      this.#current = []
      if (this.#readyRows >= TRIAL_ROWS) await this.#applyReady()
    }
  }

  async #applyReady(): Promise<void> {
    const units = this.#ready
    this.#ready = []
    this.#readyRows = 0
    const isOneStep = (unit: Unit): unit is [Step] => unit.length === 1
    const onRefusal = (unit: Unit, error: StatementError): unknown =>
      isOneStep(unit) ? this.#fail({ step: unit[0], error }) : this.#untangle(unit)
    await tryEach(this.#transaction, units, unitStatements, onRefusal, isOneStep)
  }

  async #untangle(steps: Unit): Promise<void> {
    const unit = new OpenUnit(this.#transaction)
    await unit.add(steps)
    await unit.finish()
    if (unit.refusal) this.#fail(unit.refusal)
  }

  /** Its rows may not fit in memory, so the batch is walked again for each level of tables. */
  async #endSnapshot(end: number): Promise<void> {
    if (!this.#snapshot) return
    const { start, tables } = this.#snapshot
    this.#snapshot = undefined
    await this.#applyReady()
    const { levels, tangled } = parentsFirst(tables)
    this.#transaction.add([CHECK_CONSTRAINTS])
    for (const level of levels) {
      for await (const steps of this.#snapshotRows(start, end, level)) {
        await tryEach(this.#transaction, steps, inItsRole, (step, error) => this.#fail({ step, error }))
      }
    }
    const untangler = new Untangler(this.#transaction)
    for await (const steps of this.#snapshotRows(start, end, tangled)) await untangler.add(steps, this.#fail)
    await untangler.finish(this.#fail)
    this.#transaction.add([DEFER_CONSTRAINTS])
  }

  async *#snapshotRows(start: number, end: number, oids: readonly number[]): AsyncGenerator<Step[]> {
    if (oids.length === 0) return
    let first = 0
    for await (const steps of this.#walk()) {
      const inRange = steps.slice(Math.max(0, start - first), end - first)
      yield inRange.filter((step) => needsParents(step) && oids.includes(step.binding.table.oid))
      first += steps.length
      if (first >= end) return
    }
  }
}

/** Throws {@link BadRecords} if there are any, after which the transaction must be rolled back. */
export function applyInSourceOrder(
  walk: () => AsyncIterable<readonly Step[]>,
  transaction: Transaction,
): Promise<void> {
  return new Pass(walk, transaction).run()
}
