import { FatalError, faultKind, messageOf } from '../../../sdk/index.ts'
import { arrayOf } from '../copy-text.ts'
import { parseAddress, type Address } from '../database/address.ts'
import { Connection } from '../database/connection.ts'
import { kindOf } from '../database/errors.ts'
import { StatementError, type Row, type Statement } from '../database/statement.ts'
import { SET_CANONICAL } from '../ddl/describe-sql.ts'

const ROWS_AT_ONCE = 5000

const NO_TIMEOUTS = `SELECT set_config('statement_timeout', '0', true), set_config('cursor_tuple_fraction', '1', true),
  set_config('idle_in_transaction_session_timeout', '0', true)`

export type Side = 'source' | 'copy'

/** Opens a connection to one side. */
export type Connect = (signal: AbortSignal) => Promise<Connection>

export class SessionError extends FatalError {
  /** The SQLSTATE, if it was Postgres that refused. */
  readonly state: string | undefined
  /** Whether it may well work the next time. */
  readonly isOutage: boolean

  constructor(lead: string, error: unknown) {
    super(`${lead}: ${messageOf(error)}`)
    this.isOutage = (error instanceof StatementError ? kindOf(error.server) : faultKind(error)) === 'retriable'
    this.state = error instanceof StatementError ? error.server.code : undefined
  }
}

export const addressOf = (url: string): Address =>
  parseAddress({ url: url.trim(), user: null, password: null, properties: {} })

export function connectTo(url: string, name: string = 'penstock'): Connect {
  const given = addressOf(url)
  // Of several hosts it is the primary that is meant.
  const address: Address = given.servers.length === 1 ? { ...given, isForReading: true } : given
  return (signal) => Connection.open(address, name, signal)
}

/** A connection for reading a source or a copy, whose errors say which of the two it is. */
export class Session {
  readonly side: Side
  readonly database: string
  /** The schemas in which the user's names are looked for, as an array's text. */
  readonly searchPath: string
  readonly #connection: Connection
  readonly #signal: AbortSignal

  private constructor(connection: Connection, side: Side, signal: AbortSignal, [database, searchPath]: Row) {
    this.database = database ?? ''
    this.searchPath = searchPath ?? '{}'
    this.#connection = connection
    this.side = side
    this.#signal = signal
  }

  /** Closing it at the end of the work rolls back whatever was not committed. */
  static async use<Answer>(
    connect: Connect,
    side: Side,
    signal: AbortSignal,
    work: (session: Session) => Promise<Answer>,
  ): Promise<Answer> {
    const connection = await connect(signal).catch((error: unknown) => {
      throw new SessionError(`Cannot connect to the ${side}`, error)
    })
    try {
      const [facts = []] = await connection.query({ sql: 'SELECT current_database(), current_schemas(false)' })
      return await work(new Session(connection, side, signal, facts))
    } finally {
      await connection.close()
    }
  }

  /** Gives the rows of the last statement. */
  async run(...statements: (string | Statement)[]): Promise<readonly Row[]> {
    const all = statements.map((statement) => (typeof statement === 'string' ? { sql: statement } : statement))
    try {
      return (await this.#connection.until(this.#signal, () => this.#connection.run(all))).at(-1)?.rows ?? []
    } catch (error) {
      throw new SessionError(`On the ${this.side}`, error)
    }
  }

  /** Each row as an object, with values as JSON has them. */
  async select<Shape>(query: string, ...values: (string | null)[]): Promise<Shape[]> {
    const rows = await this.run({ sql: `SELECT pg_catalog.row_to_json(found) FROM (${query}) found`, values })
    return rows.map(([json]) => JSON.parse(json ?? '') as Shape)
  }

  /** Takes a snapshot, in which values print alike whatever the server's defaults, and no policy quietly hides rows. */
  async begin(access: 'READ ONLY' | 'READ WRITE' = 'READ ONLY'): Promise<void> {
    await this.run(`BEGIN ISOLATION LEVEL REPEATABLE READ ${access}`, SET_CANONICAL, NO_TIMEOUTS)
  }

  /** Ends any transaction. */
  async reset(): Promise<void> {
    await this.run('ROLLBACK')
  }

  /** Quoted table names, each with the schema in which the user would find it. There are none unless all exist. */
  async qualified(...names: string[]): Promise<string[]> {
    const found = await this.select<{ name: string | null }>(
      `SELECT (
        SELECT format('%I.%I', nspname, relname) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE relname = parts[cardinality(parts)]
          AND nspname = ANY (CASE cardinality(parts) WHEN 1 THEN $2::text[] ELSE parts[1:1] END)
        ORDER BY array_position($2::text[], nspname::text) LIMIT 1) AS name
      FROM unnest($1::text[]) given, parse_ident(given) parts`,
      arrayOf(names),
      this.searchPath,
    )
    const existing = found.flatMap(({ name }) => name ?? [])
    return existing.length === names.length ? existing : []
  }

  /** Runs a query and lets go of its locks, so that a long transaction stands in the way of no DDL. */
  async glance(query: string): Promise<readonly Row[]> {
    await this.run('SAVEPOINT glance')
    try {
      return await this.run(query)
    } finally {
      await this.run('ROLLBACK TO glance', 'RELEASE glance')
    }
  }

  /** Holds a few thousand rows at a time. It must be read to its end before it is called again. */
  async *stream(query: string): AsyncGenerator<Row, undefined> {
    await this.run(`DECLARE verified NO SCROLL CURSOR FOR ${query}`)
    for (let rows; (rows = await this.run(`FETCH ${ROWS_AT_ONCE} FROM verified`)).length > 0;) yield* rows
    await this.run('CLOSE verified')
  }
}
