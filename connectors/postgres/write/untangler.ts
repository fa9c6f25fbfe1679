import { FatalError } from '../../../sdk/index.ts'
import { hasState, type Statement, type StatementError } from '../database/statement.ts'
import type { Transaction } from '../database/transaction.ts'
import { ChangeSet, type RowGroup } from './change-set.ts'
import { setStatements } from './set-statements.ts'
import { inItsRole, type Step } from './steps.ts'
import { nextTrialSize, TRIAL_ROWS, tryInOrder, type Stumble } from './trial.ts'

/** A step that cannot be applied. */
export interface Refusal {
  readonly step: Step
  readonly error: StatementError
}

/** A step that is put off. It has no error of its own if it only waits behind another. */
interface Waiting {
  readonly step: Step
  readonly error: StatementError | undefined
}

/** Steps that are put off stay in memory (G6). */
const MAX_WAITING = 100_000

export class TooTangled extends FatalError {
  constructor(first: StatementError | undefined) {
    super(
      `More than ${MAX_WAITING / 2} rows wait for later rows to satisfy a constraint. The first: ${first?.message ?? ''}`,
      {
        hint: 'Make the constraint DEFERRABLE, or drop it until these rows are written.',
      },
    )
  }
}

/** Whether a later row could set things right: it is a foreign key, unique or exclusion violation. */
function mayResolve(error: StatementError): boolean {
  return hasState(error, '23503', '23505', '23P01', '23001')
}

/** Whether its rows can be deleted and inserted again with nothing lost and nobody the wiser. */
function isReplaceable({ binding: { verb, coversTable, table } }: RowGroup): boolean {
  return verb === 'upsert' && coversTable && !table.runsCode && !table.hasChildren
}

/** Postgres checks a unique index row by row, so rows that swap values must all be gone before any comes back. */
function replacements(groups: readonly RowGroup[]): Statement[] {
  const removals = groups.map(({ binding, lines }): RowGroup => {
    const removal = { ...binding, verb: 'delete' as const }
    return { binding: removal, areNew: false, lines }
  })
  return [...setStatements(removals, null), ...setStatements(groups, null)]
}

/** Keeps each row's changes in order: once one is put off, so are those after it. */
class WaitingList {
  readonly entries: Waiting[] = []
  readonly #keys = new Map<number, Set<string>>()
  readonly #wholeTables = new Set<number>()

  blocks(step: Step): boolean {
    const { table, keyLength, verb } = step.binding
    const keys = this.#keys.get(table.oid)
    if (!keys) return false
    if (this.#wholeTables.has(table.oid)) return true
    if (keyLength === 0) return verb !== 'insert' || step.from !== undefined
    return keys.has(step.record.key) || (step.from !== undefined && keys.has(step.from.record.key))
  }

  add(step: Step, error: StatementError | undefined): void {
    const { table, keyLength, verb } = step.binding
    const keys = this.#keys.get(table.oid) ?? new Set()
    this.#keys.set(table.oid, keys.add(step.record.key).add((step.from ?? step).record.key))
    if (keyLength === 0 && (verb !== 'insert' || step.from)) this.#wholeTables.add(table.oid)
    this.entries.push({ step, error })
  }
}

/**
 * Applies rows in source order where that order itself breaks a constraint, as when one statement of the source wrote a
 * child before its parent. Such rows are put off and tried again at the end.
 */
export class Untangler {
  readonly #transaction: Transaction
  #waiting = new WaitingList()

  constructor(transaction: Transaction) {
    this.#transaction = transaction
  }

  /** @param refuse Told of each step that is given up. It returns whether to go on. */
  async add(steps: readonly Step[], refuse: (refusal: Refusal) => boolean): Promise<void> {
    if (this.#waiting.entries.length >= MAX_WAITING) {
      if (!(await this.#retry(refuse))) return
      if (this.#waiting.entries.length > MAX_WAITING / 2) throw new TooTangled(this.#waiting.entries[0]?.error)
    }
    let start = 0
    for (const [index, step] of steps.entries()) {
      // A cascade must find the rows as the source had them.
      if (step.binding.verb !== 'delete' || !step.binding.table.cascadesDeletes) continue
      if (!(await this.#apply(steps.slice(start, index), refuse))) return
      start = index
      if (this.#waiting.entries.length <= TRIAL_ROWS && !(await this.#retry(refuse))) return
    }
    await this.#apply(steps.slice(start), refuse)
  }

  async finish(refuse: (refusal: Refusal) => boolean): Promise<void> {
    while (this.#waiting.entries.length > 0) {
      const before = this.#waiting.entries.length
      const jointError = await this.#tryTogether()
      if (jointError === 'applied' || !(await this.#retry(refuse))) return
      const { entries } = this.#waiting
      if (entries.length < before) continue
      // Rows that only need each other would have gone in together, so the one to blame is the one that stopped that.
      const isBlamed = ({ error }: Waiting): boolean =>
        error !== undefined && error.server.detail === jointError?.server.detail
      const blamed = new Set(entries.some(isBlamed) ? entries.filter(isBlamed) : entries.slice(0, 1))
      for (const { step, error } of blamed) if (error && !refuse({ step, error })) return
      this.#waiting = new WaitingList()
      for (const entry of entries) if (!blamed.has(entry)) this.#waiting.add(entry.step, entry.error)
    }
  }

  #retry(refuse: (refusal: Refusal) => boolean): Promise<boolean> {
    const steps = this.#waiting.entries.map(({ step }) => step)
    this.#waiting = new WaitingList()
    return this.#apply(steps, refuse)
  }

  async #apply(steps: readonly Step[], refuse: (refusal: Refusal) => boolean): Promise<boolean> {
    for (let next = 0, size = TRIAL_ROWS; next < steps.length;) {
      const window = steps.slice(next, next + size)
      const blocked = window.findIndex((step) => this.#waiting.blocks(step))
      const free = blocked < 0 ? window : window.slice(0, blocked)
      const stumble = await tryInOrder(this.#transaction, free.map(inItsRole))
      size = nextTrialSize(size, stumble)
      const step = window[stumble?.part ?? free.length]
      next += (stumble?.part ?? free.length) + (step ? 1 : 0)
      if (!step) continue
      if (!stumble || mayResolve(stumble.error)) this.#waiting.add(step, stumble?.error)
      else if (!refuse({ step, error: stumble.error })) return false
    }
    return true
  }

  /** Rows that point at each other can go in only with one statement. */
  async #tryTogether(): Promise<StatementError | 'applied' | undefined> {
    const changes = new ChangeSet()
    const isFoldable = ({ from, binding }: Step): boolean =>
      !from && (!binding.isOrdered || (binding.verb !== 'delete' && ['create', 'read'].includes(binding.target.action)))
    if (!this.#waiting.entries.every(({ step }) => isFoldable(step) && changes.add(step))) return undefined
    const groups = changes.take()
    const roles = new Set(groups.flatMap(({ binding }) => binding.role ?? []))
    if (roles.size > 1) return undefined
    const attempt = (statements: Statement[]): Promise<Stumble | undefined> =>
      tryInOrder(this.#transaction, [[...roles, ...statements]])
    const stumble = await attempt(setStatements(groups, null))
    const mayBeSwap = stumble && hasState(stumble.error, '23505', '23P01') && groups.every(isReplaceable)
    if (stumble && (!mayBeSwap || (await attempt(replacements(groups))))) return stumble.error
    this.#waiting = new WaitingList()
    return 'applied'
  }
}
