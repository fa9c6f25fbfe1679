import { RetriableError } from '../../../sdk/index.ts'
import type { Connection } from './connection.ts'

const IDLE_MS = 10_000

/** A second session, for questions that cannot wait for a write to end. It is open only while it is in use. */
export class SideConnection {
  readonly #connect: (signal: AbortSignal) => Promise<Connection>
  readonly #closing = new AbortController()
  #connection: Connection | undefined
  #lastUse: Promise<unknown> = Promise.resolve()
  #idleTimer: NodeJS.Timeout | undefined

  constructor(connect: (signal: AbortSignal) => Promise<Connection>) {
    this.#connect = connect
  }

  /** Uses take turns. */
  use<Answer>(work: (connection: Connection) => Promise<Answer>): Promise<Answer> {
    const answer = this.#lastUse.then(() => this.#run(work))
    this.#lastUse = answer.catch(() => undefined)
    return answer
  }

  async close(): Promise<void> {
    this.#closing.abort(new RetriableError('The sink was closed'))
    clearTimeout(this.#idleTimer)
    await this.#connection?.close()
  }

  async #run<Answer>(work: (connection: Connection) => Promise<Answer>): Promise<Answer> {
    const { signal } = this.#closing
    clearTimeout(this.#idleTimer)
    const connection = this.#connection?.isOpen ? this.#connection : await this.#connect(signal)
    this.#connection = connection
    try {
      return await connection.until(signal, () => work(connection))
    } finally {
      if (signal.aborted) await connection.close()
      else this.#idleTimer = setTimeout(() => void connection.close(), IDLE_MS)
    }
  }
}
