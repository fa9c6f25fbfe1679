import type { Call } from '../protocol/kafkajs.ts'
import { abortable } from '../waiting.ts'
import type { Connection } from './connection.ts'
import { GivenUp } from './connection-faults.ts'

/** A link that others use too, so that no caller may end it. */
export type SharedLink = Pick<Link, 'send'>

/**
 * A connection to one broker that is opened when needed, again after a fault. A broker answers one request at a time
 * on a connection, so whatever it may hold back (a fetch, a join) needs a link of its own.
 */
export class Link {
  readonly #connect: () => Connection
  readonly #timeoutMs: number
  #connection: Connection | undefined

  constructor(connect: () => Connection, timeoutMs: number) {
    this.#connect = connect
    this.#timeoutMs = timeoutMs
  }

  /** One attempt. Aborting ends the wait, but the broker may still carry the request out. */
  async send<Reply>(call: Call<Reply>, signal: AbortSignal, timeoutMs = this.#timeoutMs): Promise<Reply> {
    signal.throwIfAborted()
    if (!this.#connection || this.#connection.ended.aborted) this.#connection = this.#connect()
    return abortable(this.#connection.send(call, timeoutMs), signal)
  }

  disconnect(): void {
    this.#connection?.end(new GivenUp('The connection to Kafka was given up'))
  }
}
