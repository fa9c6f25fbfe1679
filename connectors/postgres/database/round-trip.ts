import type { Connection as Wire, Submittable } from 'pg'
import type { PreparedNames } from './prepared-names.ts'
import type { Result, Row, Statement } from './statement.ts'

/** The messages of the extended protocol, which the driver offers to custom queries but does not declare in full. */
interface Messages {
  readonly stream: { cork(): void; uncork(): void }
  close(message: { type: 'S'; name: string }): void
  parse(message: { name: string; text: string }): void
  bind(message: { statement: string; values: Row }): void
  execute(): void
  sendCopyFromChunk(chunk: Buffer): void
  endCopyFrom(): void
  sync(): void
}

export interface Outcome {
  /** Of the statements that ran. */
  readonly results: readonly Result[]
  readonly error?: Error
}

const NO_ROWS: readonly Row[] = []

/**
 * Sends many statements, COPY data included, without waiting for any reply. After an error Postgres skips the
 * rest, so the number of results tells which statement failed.
 */
export class RoundTrip implements Submittable {
  readonly #statements: readonly Statement[]
  readonly #names: PreparedNames
  readonly #settle: (outcome: Outcome) => void
  readonly #results: Result[] = []
  /** For each name, the statement that prepares it. */
  readonly #preparedAt = new Map<string, number>()
  #rows: Row[] | undefined
  #isSent = false

  constructor(statements: readonly Statement[], names: PreparedNames, settle: (outcome: Outcome) => void) {
    this.#statements = statements
    this.#names = names
    this.#settle = settle
  }

  /** It may be called ahead of the driver's own call, which then only makes it the one that gets the replies. */
  submit(wire: Wire): void {
    if (this.#isSent) return
    this.#isSent = true
    const messages = wire as unknown as Messages
    let unnamedSql: string | undefined
    messages.stream.cork()
    this.#statements.forEach(({ sql, values = [], copy, isReused }, index) => {
      const name = isReused ? this.#names.nameOf(sql) : ''
      if (name === '') {
        if (sql !== unnamedSql) messages.parse({ name, text: (unnamedSql = sql) })
      } else if (!this.#names.isPrepared(name) && !this.#preparedAt.has(name)) {
        // It is there already if its first run failed, or if a pooler shares the session.
        messages.close({ type: 'S', name })
        messages.parse({ name, text: sql })
        this.#preparedAt.set(name, index)
      }
      messages.bind({ statement: name, values })
      messages.execute()
      if (copy === undefined) return
      messages.sendCopyFromChunk(Buffer.from(copy))
      messages.endCopyFrom()
    })
    messages.sync()
    messages.stream.uncork()
  }

  handleDataRow({ fields }: { fields: Row }): void {
    ;(this.#rows ??= []).push(fields)
  }

  handleCommandComplete({ text }: { text: string }): void {
    this.#results.push({ count: Number(text.slice(text.lastIndexOf(' ') + 1)), rows: this.#rows ?? NO_ROWS })
    this.#rows = undefined
  }

  handleEmptyQuery(): void {
    this.#results.push({ count: 0, rows: NO_ROWS })
  }

  handleCopyInResponse(): void {
    // The data is already on its way.
  }

  handleError(error: Error): void {
    this.#finish({ results: this.#results, error })
  }

  handleReadyForQuery(): void {
    this.#finish({ results: this.#results })
  }

  #finish(outcome: Outcome): void {
    for (const [name, index] of this.#preparedAt) if (index < this.#results.length) this.#names.markPrepared(name)
    this.#settle(outcome)
  }
}
