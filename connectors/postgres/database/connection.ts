import type { ConnectionOptions } from 'node:tls'
import pg from 'pg'
import { FatalError, isUntrustedCertificate, messageOf, RetriableError } from '../../../sdk/index.ts'
import type { Address } from './address.ts'
import { toSinkError } from './errors.ts'
import { logIn } from './login.ts'
import { PreparedNames } from './prepared-names.ts'
import { RoundTrip, type Outcome } from './round-trip.ts'
import { hasState, isServerError, StatementError, type Result, type Row, type Statement } from './statement.ts'
import { tlsChoices } from './tls.ts'

const KEEP_ALIVE_AFTER_MS = 10_000
const GOODBYE_MS = 1000
const NO_SUCH_PREPARED_STATEMENT = '26000'
const NO_TLS = 'The server does not support SSL connections'

function lacksPassword(error: unknown): boolean {
  return messageOf(error).startsWith('SASL')
}

function connectError(error: unknown, server: string): Error {
  if (error instanceof FatalError) return error
  if (isServerError(error)) return toSinkError(error, true)
  const message = `Cannot connect to Postgres at ${server}: ${messageOf(error)}`
  if (isUntrustedCertificate(error) || messageOf(error) === NO_TLS) {
    return new FatalError(message, { hint: 'Check sslmode and sslrootcert in connection.url.' })
  }
  return lacksPassword(error)
    ? new FatalError(message, { hint: 'Set connection.password.' })
    : new RetriableError(message)
}

/** One session with the server. Once it is lost or closed, every call throws a `RetriableError`. */
export class Connection {
  readonly preparedNames = new PreparedNames()
  readonly #client: pg.Client
  #lastTrip: Promise<unknown> = Promise.resolve()
  #tripsUnderWay = 0
  #isOpen = true

  private constructor(client: pg.Client) {
    this.#client = client
    client.on('error', () => (this.#isOpen = false))
  }

  /** Connects to the first of the address's servers that takes writes. */
  static async open(address: Address, applicationName: string, signal: AbortSignal): Promise<Connection> {
    const choices = await tlsChoices(address)
    const failures: Error[] = []
    for (const server of address.servers) {
      let failure: unknown
      for (const ssl of choices) {
        try {
          return await Connection.#connect({ ...address, servers: [server] }, ssl, applicationName, signal)
        } catch (error) {
          signal.throwIfAborted()
          // A try that got as far as logging in tells more than the next, which pg_hba.conf may not allow at all.
          if (!isServerError(failure) && !lacksPassword(failure) && !(failure instanceof FatalError)) failure = error
          if (error instanceof Error && ('syscall' in error || /timeout/.test(error.message))) break
        }
      }
      failures.push(connectError(failure, `${server.host}:${server.port}`))
    }
    throw failures.find((failure) => failure instanceof RetriableError) ?? (failures[0] as Error)
  }

  static async #connect(
    address: Address,
    ssl: ConnectionOptions | false,
    applicationName: string,
    signal: AbortSignal,
  ): Promise<Connection> {
    const client = new pg.Client({
      ...address.servers[0],
      database: address.database,
      user: address.user,
      password: address.password,
      options: address.options,
      application_name: address.applicationName ?? applicationName,
      connectionTimeoutMillis: address.connectTimeoutMs,
      keepAlive: true,
      keepAliveInitialDelayMillis: KEEP_ALIVE_AFTER_MS,
      ssl: ssl && { ...ssl },
      enableChannelBinding: ssl !== false && address.channelBinding !== 'disable',
    })
    const connection = new Connection(client)
    try {
      await connection.until(signal, async () => {
        await logIn(client, address)
        if (address.isForReading) return
        const [row] = await connection.query({
          sql: `SELECT pg_is_in_recovery(), current_setting('transaction_read_only')`,
        })
        if (row?.[0] === 't') throw new Error('it is a standby')
        if (row?.[1] === 'on') throw new Error('it takes no writes, as default_transaction_read_only is on')
      })
      return connection
    } catch (error) {
      connection.#destroy()
      throw error
    }
  }

  get isOpen(): boolean {
    return this.#isOpen
  }

  /** Does the work, and drops the connection if the signal aborts meanwhile. */
  async until<Answer>(signal: AbortSignal, work: () => Promise<Answer>): Promise<Answer> {
    signal.throwIfAborted()
    const drop = (): void => this.#destroy()
    signal.addEventListener('abort', drop)
    try {
      return await work()
    } finally {
      signal.removeEventListener('abort', drop)
    }
  }

  /** Runs the statements in one round trip, after any that is under way. Throws for the first that failed. */
  async run(statements: readonly Statement[]): Promise<readonly Result[]> {
    const [answer = []] = await this.runEach([statements])
    if (answer instanceof Error) throw answer
    return answer
  }

  /** Like {@link run} for each list in turn, but all are sent at once, and a failure ends only its own list. */
  async runEach(lists: readonly (readonly Statement[])[]): Promise<(readonly Result[] | Error)[]> {
    this.#tripsUnderWay++
    const trip = this.#lastTrip.then(() => this.#send(lists))
    this.#lastTrip = trip
    const outcomes = await trip
    this.#tripsUnderWay--
    return lists.map((statements, list) => {
      const { results, error } = outcomes[list] as Outcome
      results.forEach((result, index) => statements[index]?.check?.(result))
      if (!error) return results
      if (isServerError(error)) {
        return statements[results.length]?.explain?.(error) ?? new StatementError(error, results.length)
      }
      this.#destroy()
      return new RetriableError(`The connection to Postgres was lost: ${error.message}`)
    })
  }

  async query(statement: Statement): Promise<readonly Row[]> {
    const [result] = await this.run([statement])
    return result?.rows ?? []
  }

  /** Whether the error shows a pooler that moves us between sessions. If so, a second try prepares nothing. */
  stopsPreparingAfter(error: unknown): boolean {
    return hasState(error, NO_SUCH_PREPARED_STATEMENT) && this.preparedNames.disable()
  }

  /** Postgres rolls back whatever was not committed. */
  async close(): Promise<void> {
    if (!this.#isOpen || this.#tripsUnderWay > 0) {
      this.#destroy()
      return
    }
    this.#isOpen = false
    const impatience = setTimeout(() => this.#destroy(), GOODBYE_MS)
    await this.#client.end()
    clearTimeout(impatience)
  }

  #send(lists: readonly (readonly Statement[])[]): Promise<Outcome[]> {
    return new Promise((resolve) => {
      const outcomes: Outcome[] = []
      // The driver takes one query at a time, so each is handed to it when the one before has its replies.
      const listen = (): void => {
        const trip = trips[outcomes.length]
        if (trip) this.#client.query(trip)
        else resolve(outcomes)
      }
      const settle = (outcome: Outcome): void => {
        outcomes.push(outcome)
        listen()
      }
      const trips = lists.map((statements) => new RoundTrip(statements, this.preparedNames, settle))
      const wire = this.#client.connection
      wire.stream.cork()
      for (const trip of trips) trip.submit(wire)
      wire.stream.uncork()
      listen()
    })
  }

  #destroy(): void {
    this.#isOpen = false
    this.#client.connection.stream.destroy()
  }
}
