import {
  BadRecordError,
  faultKind,
  RetriableError,
  type Batch,
  type SinkContext,
  type SourceTransaction,
} from '../../../sdk/index.ts'
import type { Table } from '../database/catalog.ts'
import type { Checkpoints } from '../database/checkpoints.ts'
import type { Connection } from '../database/connection.ts'
import { isBadData, kindOf, wordingOf } from '../database/errors.ts'
import { StatementError, type Statement } from '../database/statement.ts'
import { DEFER_CONSTRAINTS, Transaction } from '../database/transaction.ts'
import { quoteTable } from '../names.ts'
import type { Options } from '../options.ts'
import type { Outbox } from '../outbox/outbox.ts'
import type { Item } from '../target.ts'
import { Binder, type Knowledge } from './binder.ts'
import { Guesses } from './guesses.ts'
import { applySetWise } from './set-wise.ts'
import { BadRecords, TableChanged, WrongGuess, type Failure } from './setbacks.ts'
import { applyInSourceOrder } from './source-order.ts'
import type { Sources } from './sources.ts'
import { stepsOf } from './steps.ts'

export interface WriterParts {
  readonly connection: Connection
  readonly checkpoints: Checkpoints
  readonly sources: Sources
  readonly outbox: Outbox | null
  readonly options: Options
  readonly context: SinkContext
}

type Method = 'set-wise' | 'source order'

/** How often a batch is begun again because a table changed, before the runtime is left to back off. */
const MAX_TABLE_CHANGES = 20

function isOutage(error: unknown): boolean {
  return error instanceof StatementError ? kindOf(error.server) === 'retriable' : faultKind(error) === 'retriable'
}

/** Writes each batch in one transaction, together with its checkpoint. */
export class BatchWriter {
  readonly #parts: WriterParts
  readonly #knowledge: Knowledge
  readonly #guesses = new Guesses()
  readonly #settings: Statement

  constructor(parts: WriterParts) {
    this.#parts = parts
    this.#knowledge = { tables: new Map(), bindings: new WeakMap(), sources: parts.sources }
    // A plan that is kept from when a table was small must not scan it once it has grown, and no statement of ours
    // runs long enough for compiling it to pay. The user's own SQL is planned as usual.
    const tuning = parts.outbox ? '' : `, set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`
    this.#settings = {
      sql: `SELECT set_config('TimeZone', $1, true)${tuning}`,
      values: [parts.options.sessionZone],
      isReused: true,
    }
  }

  /** Spares the first write to a table its description. Like any that is kept, it is checked before the commit. */
  meet(table: Table): void {
    const { tables } = this.#knowledge
    if (!tables.has(quoteTable(table))) tables.set(quoteTable(table), table)
  }

  async write(batch: Batch<Item>): Promise<void> {
    const { connection, options, context } = this.#parts
    this.#guesses.nextBatch()
    let method: Method = 'set-wise'
    for (let tableChanges = 0; tableChanges < MAX_TABLE_CHANGES;) {
      const transaction = new Transaction(connection)
      const binder = new Binder(transaction, this.#knowledge, options, context.log)
      try {
        await this.#attempt(batch, method, transaction, binder)
        return
      } catch (error) {
        if (isOutage(error)) throw error
        await transaction.rollBack()
        if (connection.stopsPreparingAfter(error)) continue
        if ((await binder.forgetChanged(connection)) || error instanceof TableChanged) {
          connection.preparedNames.forget()
          tableChanges++
        } else {
          method = await this.#recover(batch, method, error)
        }
      }
    }
    throw new RetriableError('The definitions of the tables keep changing')
  }

  async #attempt(batch: Batch<Item>, method: Method, transaction: Transaction, binder: Binder): Promise<void> {
    const { checkpoints, outbox, context } = this.#parts
    const { checkpoint } = batch
    transaction.add([...checkpoints.store(checkpoint), this.#settings, DEFER_CONSTRAINTS])
    let repeats = 0
    if (outbox) repeats = await outbox.apply(batch, transaction)
    else if (method === 'set-wise') await applySetWise(stepsOf(batch, binder), transaction, this.#guesses)
    else await applyInSourceOrder(() => stepsOf(batch, binder), transaction)
    await binder.finish()
    await transaction.commit()
    checkpoints.committed(checkpoint)
    binder.committed()
    if (repeats > 0) context.count('repeated_events', repeats)
  }

  /** Gives the method for the next attempt, or throws if none could do better. */
  async #recover(batch: Batch<Item>, method: Method, error: unknown): Promise<Method> {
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
    const subject =
      target.action === 'event' ? `an event of type ${target.type}` : `a row of ${quoteTable(target.table)}`
    return new BadRecordError(
      `Postgres refused ${subject}: ${wordingOf(error.server, this.#parts.options.showsValues)}`,
    )
  }
}
