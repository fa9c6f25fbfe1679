import { Readable } from 'node:stream'
import {
  BadRecordError,
  faultKind,
  RetriableError,
  type Batch,
  type Checkpoint,
  type SinkContext,
  type SourceTransaction,
} from '../../../sdk/index.ts'
import type { Table } from '../database/catalog.ts'
import type { Checkpoints } from '../database/checkpoints.ts'
import type { Connection } from '../database/connection.ts'
import { isBadData, kindOf, refusalHint, wordingOf } from '../database/errors.ts'
import { StatementError, type Statement } from '../database/statement.ts'
import { COMMIT_DURABLY, DEFER_CONSTRAINTS, Transaction } from '../database/transaction.ts'
import type { Follower } from '../ddl/follower.ts'
import type { Rows } from '../ddl/pieces.ts'
import { NewPlans } from '../ddl/plans.ts'
import type { History } from '../history/history.ts'
import { softened } from '../history/soft-delete.ts'
import { quoteTable } from '../names.ts'
import type { Options } from '../options.ts'
import type { Outbox } from '../outbox/outbox.ts'
import { Replica } from '../replica/replica.ts'
import { rereadTest } from '../replica/rewinds.ts'
import type { Roles } from '../replica/roles.ts'
import type { TableStates } from '../replica/table-states.ts'
import type { Item } from '../target.ts'
import { Binder, type Knowledge } from './binder.ts'
import { Guesses } from './guesses.ts'
import { KeyShifts } from './key-shifts.ts'
import { isMissingRow, missingRow } from './missing-row.ts'
import { applySetWise } from './set-wise.ts'
import { BadRecords, StartOver, TableChanged, WrongGuess, type Failure } from './setbacks.ts'
import { applyInSourceOrder } from './source-order.ts'
import type { Sources } from './sources.ts'
import { stepsOf, type Walk } from './steps.ts'

export interface WriterParts {
  readonly connection: Connection
  readonly checkpoints: Checkpoints
  readonly sources: Sources
  readonly states: TableStates
  readonly roles: Roles
  readonly outbox: Outbox | null
  readonly follower: Follower | null
  readonly history: History | null
  readonly options: Options
  readonly context: SinkContext
}

type Method = 'set-wise' | 'source order'

/** How often a batch is begun again because a table changed, before the runtime is left to back off. */
const MAX_TABLE_CHANGES = 20

function isOutage(error: unknown): boolean {
  return error instanceof StatementError ? kindOf(error.server) === 'retriable' : faultKind(error) === 'retriable'
}

function emptyBatch(checkpoint: Checkpoint): Batch<Item> {
  return {
    records: [],
    transactions: [],
    checkpoint,
    chunks: () => Readable.from([]),
    reject: () => Promise.reject(new Error('An empty batch has no record to reject')),
  }
}

/** Writes each batch in one transaction, together with its checkpoint. */
export class BatchWriter {
  readonly #parts: WriterParts
  readonly #knowledge: Knowledge
  readonly #guesses = new Guesses()
  /** One for each piece of a batch. Only a mirror's have several. */
  readonly #shifts: KeyShifts[] = []
  readonly #replica: Replica | null
  readonly #settings: Statement
  #lastRefusal: BadRecordError | undefined

  constructor(parts: WriterParts) {
    this.#parts = parts
    this.#knowledge = { tables: new Map(), bindings: new WeakMap(), sources: parts.sources, roles: parts.roles }
    this.#replica = parts.options.isReplica ? new Replica(parts) : null
    // A plan that is kept from when a table was small must not scan it once it has grown, and no statement of ours
    // runs long enough for compiling it to pay. The user's own SQL is planned as usual.
    const tuning = parts.outbox ? '' : `, set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`
    this.#settings = {
      sql: `SELECT set_config('TimeZone', $1, true), ${COMMIT_DURABLY}${tuning}`,
      values: [parts.options.sessionZone],
      isReused: true,
    }
  }

  /** Spares the first write to a table its description. Like any that is kept, it is checked before the commit. */
  meet(table: Table): void {
    const { tables } = this.#knowledge
    if (!tables.has(quoteTable(table))) tables.set(quoteTable(table), table)
  }

  /** For when there is nothing to write: concludes the snapshots that have ended, and looks after the histories. */
  async settle(): Promise<void> {
    const { checkpoints, history } = this.#parts
    if (this.#replica?.hasQuietWork || history?.hasQuietWork) await this.write(emptyBatch(checkpoints.current), true)
    else await history?.removeExpired()
  }

  async write(batch: Batch<Item>, isQuiet = false): Promise<void> {
    const { connection, follower, history } = this.#parts
    const isOutOfTurn = isQuiet || batch.isOutOfTurn === true || batch.offsetChanges !== undefined
    await history?.removeExpired()
    this.#guesses.nextBatch()
    let method: Method = 'set-wise'
    for (let tableChanges = 0; tableChanges < MAX_TABLE_CHANGES;) {
      const transaction = new Transaction(connection)
      this.#replica?.begin(transaction, { isQuiet, isOutOfTurn })
      const binders: Binder[] = []
      try {
        await this.#attempt(batch, method, transaction, binders)
        return
      } catch (error) {
        if (isOutage(error)) throw error
        await transaction.rollBack()
        history?.learnFrom(error)
        if (connection.stopsPreparingAfter(error)) continue
        if (error instanceof NewPlans) await follower?.plans.adopt(error, connection)
        const changes = await Promise.all(binders.map((binder) => binder.forgetChanged(connection)))
        if (changes.includes(true) || error instanceof TableChanged) {
          connection.preparedNames.forget()
          tableChanges++
        } else {
          method = await this.#recover(batch, method, error)
        }
      }
    }
    throw new RetriableError('The definitions of the tables keep changing')
  }

  /** @param binders Gets those that go by what is known of the committed tables. */
  async #attempt(batch: Batch<Item>, method: Method, transaction: Transaction, binders: Binder[]): Promise<void> {
    const { checkpoints, outbox, follower, history, options, context } = this.#parts
    const { checkpoint } = batch
    transaction.add([...checkpoints.store(checkpoint), this.#settings, DEFER_CONSTRAINTS])
    const recording = await history?.begin(transaction, batch)
    const apply = (given: Walk): Promise<void> => {
      const walk: Walk = options.softDeletes ? () => softened(given()) : given
      return method === 'set-wise'
        ? applySetWise(walk(), transaction, this.#guesses)
        : applyInSourceOrder(walk, transaction)
    }
    const takesSparse = method === 'set-wise' && !history && !options.softDeletes
    let pieces = 0
    const writeRows = async (given: Rows, isAltered: boolean): Promise<void> => {
      const rows = (await this.#replica?.rewinds?.filter(given, transaction)) ?? given
      const knowledge = isAltered ? { ...this.#knowledge, tables: new Map<string, Table>() } : this.#knowledge
      const binder = new Binder(transaction, knowledge, this.#replica, options, context.log)
      if (!isAltered) binders.push(binder)
      const reorder = await (this.#shifts[pieces++] ??= new KeyShifts()).plan(
        rows,
        transaction,
        rereadTest(this.#parts.states),
      )
      const watched = await this.#replica?.sharedKeys?.watch(rows, transaction)
      const walk: Walk = () =>
        reorder(watched?.(stepsOf(rows, binder, takesSparse)) ?? stepsOf(rows, binder, takesSparse))
      await (recording?.apply(walk, apply, method === 'set-wise') ?? apply(walk))
      await binder.finish()
    }
    const repeats = (await outbox?.apply(batch, transaction)) ?? 0
    const followed = await follower?.apply(batch, transaction, writeRows, recording?.mirror)
    if (!outbox && !follower) await writeRows(batch, false)
    recording?.finish(this.#replica?.pruned ?? [])
    await this.#replica?.finish(batch)
    await transaction.commit()
    checkpoints.committed(checkpoint)
    for (const binder of binders) binder.committed()
    this.#replica?.committed()
    recording?.committed()
    if (repeats > 0) context.count('repeated_events', repeats)
    if (followed?.catalog.isAltered) this.#knowledge.tables.clear()
    if (followed) await follower?.committed(followed)
  }

  /** Gives the method for the next attempt, or throws if none could do better. */
  async #recover(batch: Batch<Item>, method: Method, error: unknown): Promise<Method> {
    if (error instanceof StartOver) return method
    if (error instanceof WrongGuess) {
      this.#guesses.missed(error.table)
      return method
    }
    if (this.#parts.outbox && method === 'set-wise') {
      // We do not know which tables the user's SQL writes, so any failure may come of a change to one.
      this.#parts.connection.preparedNames.forget()
      return 'source order'
    }
    if (error instanceof BadRecords) {
      await this.#reject(batch, error.failures)
      return 'set-wise'
    }
    if (method === 'source order' || !isBadData(error)) throw error
    this.#parts.context.count('batches_in_source_order')
    return 'source order'
  }

  /** G1: the dead letters are acknowledged before the checkpoint that passes them is committed. */
  async #reject(batch: Batch<Item>, failures: readonly Failure[]): Promise<void> {
    const rejections = new Map<SourceTransaction | string, Promise<void>>()
    for (const { record, error } of failures) {
      const unit = record.transaction ?? `${record.origin.partition} ${record.offset} ${record.origin.topic}`
      if (!rejections.has(unit)) rejections.set(unit, batch.reject(record, this.#explained(record, error)))
    }
    await Promise.all(rejections.values())
  }

  #explained({ target }: Item, error: Error): Error {
    if (!(error instanceof StatementError)) return error
    const wording = wordingOf(error.server, this.#parts.options.showsValues)
    if (target.action === 'instruction') return error
    if (target.action === 'event')
      return new BadRecordError(`Postgres refused an event of type ${target.type}: ${wording}`)
    if (isMissingRow(error.server) && (target.upstream ?? target.unavailable)) return missingRow(target)
    const message = `Postgres refused a row of ${quoteTable(target.table)}: ${wording}`
    // Thousands of rows may be refused alike, and an error's stack costs more than all else that they need.
    if (this.#lastRefusal?.message !== message)
      this.#lastRefusal = new BadRecordError(message, { hint: refusalHint(error.server) })
    return this.#lastRefusal
  }
}
