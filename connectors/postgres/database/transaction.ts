import type { Connection } from './connection.ts'
import { command, type Row, type Statement } from './statement.ts'

const MAX_QUEUED_STATEMENTS = 2000
const MAX_QUEUED_CHARACTERS = 1_000_000

export const DEFER_CONSTRAINTS = command('SET CONSTRAINTS ALL DEFERRED')
export const CHECK_CONSTRAINTS = command('SET CONSTRAINTS ALL IMMEDIATE')

/** An item for a SELECT. Offsets move once a commit returns, so it must be on disk by then. Stricter levels are kept. */
export const COMMIT_DURABLY = `CASE current_setting('synchronous_commit')
  WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`

/** Statements wait here until an answer is needed, so that a small batch takes one round trip and its COMMIT. */
export class Transaction {
  readonly #connection: Connection
  #queue: Statement[] = [command('BEGIN ISOLATION LEVEL READ COMMITTED')]
  #characters = 0
  #sentAhead: Promise<unknown> | undefined

  constructor(connection: Connection) {
    this.#connection = connection
  }

  get isFull(): boolean {
    return this.#queue.length >= MAX_QUEUED_STATEMENTS || this.#characters >= MAX_QUEUED_CHARACTERS
  }

  add(statements: Iterable<Statement>): void {
    for (const statement of statements) {
      this.#queue.push(statement)
      this.#characters += statement.copy?.length ?? 0
      for (const value of statement.values ?? []) this.#characters += value?.length ?? 0
    }
  }

  /** Sends what waits, and gives the rows of the last statement. */
  async flush(...more: Statement[]): Promise<readonly Row[]> {
    await this.#sentAhead
    return this.#send(more)
  }

  /** Sends what waits, so that Postgres works while the next statements are made. The next send throws its error. */
  async sendAhead(): Promise<void> {
    await this.#sentAhead
    this.#sentAhead = this.#send([])
    this.#sentAhead.catch(() => undefined)
  }

  /** Sends what waits, and then the lists. Gives the error of each list that failed. */
  async runEach(lists: readonly (readonly Statement[])[]): Promise<(Error | undefined)[]> {
    await this.flush()
    return (await this.#connection.runEach(lists)).map((answer) => (answer instanceof Error ? answer : undefined))
  }

  /** How many statements the next `flush` will send before its own, which an error's index counts too. */
  async countWaiting(): Promise<number> {
    await this.#sentAhead
    return this.#queue.length
  }

  /** COMMIT waits for the results before it, since any of their checks may forbid it. */
  async commit(): Promise<void> {
    await this.flush()
    await this.#connection.run([{ sql: 'COMMIT' }])
  }

  async rollBack(): Promise<void> {
    await this.#connection.run([{ sql: 'ROLLBACK' }])
  }

  async #send(more: readonly Statement[]): Promise<readonly Row[]> {
    const statements = [...this.#queue, ...more]
    this.#queue = []
    this.#characters = 0
    if (statements.length === 0) return []
    return (await this.#connection.run(statements)).at(-1)?.rows ?? []
  }
}
