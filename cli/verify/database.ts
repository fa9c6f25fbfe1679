import pg from 'pg'
import { FatalError, messageOf } from '../../sdk/index.ts'

const CONNECT_TIMEOUT_MS = 10_000
const ROWS_AT_ONCE = 5000

/** One snapshot, in which values print alike whatever the server's defaults, and no policy quietly hides rows. */
const BEGIN = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
  SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; SET LOCAL IntervalStyle = 'postgres';
  SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = 'hex'; SET LOCAL row_security = off;
  SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL cursor_tuple_fraction = 1`

const TABLES = `
  SELECT n.nspname AS schema, c.relname AS name, c.relkind = 'p' AS "isPartitioned",
    c.relispartition AS "isPartition", pg_table_is_visible(c.oid) AS "isVisible",
    (SELECT coalesce(json_agg(json_build_object(
        'name', a.attname, 'type', coalesce(nullif(t.typbasetype, 0), t.oid)::regtype::text,
        'isGenerated', a.attgenerated <> '', 'isKey', coalesce(a.attnum = ANY (k.conkey), false)) ORDER BY a.attnum), '[]')
      FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
      WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped) AS columns
  FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'p'
  WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
  ORDER BY 1, 2`

export interface Column {
  readonly name: string
  /** With no length or precision. A domain counts as its base type. */
  readonly type: string
  readonly isGenerated: boolean
  readonly isKey: boolean
}

export interface Table {
  readonly schema: string
  readonly name: string
  readonly isPartitioned: boolean
  readonly isPartition: boolean
  /** Whether its name finds it without the schema. */
  readonly isVisible: boolean
  readonly columns: readonly Column[]
}

/** One side of a comparison, as it was at one moment. */
export class Database {
  readonly #client: pg.Client
  readonly #side: string

  private constructor(client: pg.Client, side: string) {
    this.#client = client
    this.#side = side
  }

  static async open(url: string, side: 'source' | 'copy'): Promise<Database> {
    const connectionString = url.trim().replace(/^jdbc:/i, '')
    if (!/^postgres(ql)?:\/\//i.test(connectionString)) {
      throw new FatalError(`--${side} must be a URL such as postgres://user@localhost/database`)
    }
    try {
      const client = new pg.Client({ connectionString, connectionTimeoutMillis: CONNECT_TIMEOUT_MS })
      // A lost connection also fails the next query, which reports it.
      await client.on('error', () => undefined).connect()
      await client.query(BEGIN)
      return new Database(client, side)
    } catch (error) {
      throw new FatalError(`Cannot connect to the ${side}: ${messageOf(error)}`)
    }
  }

  tables(): Promise<Table[]> {
    return this.#query(TABLES)
  }

  /** Holds a few thousand rows at a time. It must be read to its end before it is called again. */
  async *stream<Row extends object>(query: string): AsyncGenerator<Row, undefined> {
    await this.#query(`DECLARE verified NO SCROLL CURSOR FOR ${query}`)
    for (let rows; (rows = await this.#query<Row>(`FETCH ${ROWS_AT_ONCE} FROM verified`)).length > 0;) yield* rows
    await this.#query('CLOSE verified')
  }

  close(): Promise<void> {
    return this.#client.end()
  }

  async #query<Row extends object>(sql: string): Promise<Row[]> {
    try {
      return (await this.#client.query<Row>(sql)).rows
    } catch (error) {
      throw new FatalError(`Cannot read the ${this.#side}: ${messageOf(error)}`)
    }
  }
}
