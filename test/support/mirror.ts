// A database that real Debezium reads, and copies of it that a worker keeps. Cases that each keep to a schema of their
// own can share one source, which spares each the start of a connector.
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import pg from 'pg'
import type { Test } from 'tap'
import { ConnectApi } from '../../dev/services/connect-api.ts'
import { run } from '../../dev/services/run.ts'
import type { ConnectAddress } from '../../dev/services/servers/connect.ts'
import { postgresPrograms, type PostgresAddress } from '../../dev/services/servers/postgres.ts'
import { uniqueName } from './kafka.ts'
import { freshDatabase, type TestDatabase } from './postgres.ts'
import { anyServer } from './services.ts'
import { Hopeless, until } from './wait.ts'
import type { TestWorker } from './worker.ts'

type Config = Record<string, string>

const quote = pg.escapeIdentifier
const PATIENCE_MS = 300_000

/** Rows of `marks` show how far a copy has come. Debezium takes requests for snapshots from `signals`. */
const CONTROL = `CREATE SCHEMA control; CREATE TABLE control.marks (id serial PRIMARY KEY);
  CREATE TABLE control.signals (id text PRIMARY KEY, type text, data text)`

/** What a Postgres source must be told, so that all of each value and every change reach Kafka. */
export const FAITHFUL_SOURCE = {
  'skipped.operations': 'none',
  'value.converter.replace.null.with.default': 'false',
  'decimal.handling.mode': 'string',
  'interval.handling.mode': 'string',
  'event.converting.failure.handling.mode': 'fail',
  'include.unknown.datatypes': 'true',
  'column.propagate.source.type': '.*',
}

export class Source {
  readonly db: TestDatabase
  readonly prefix = uniqueName('src')
  #connect: ConnectApi | undefined

  constructor(db: TestDatabase) {
    this.db = db
  }

  get connectUrl() {
    return this.#connect!.url
  }

  /** Resolves once Debezium has its slot. What the database holds by then is its snapshot. */
  async start(t: Test, config: Config = {}) {
    const { db, prefix } = this
    const connect = (this.#connect = new ConnectApi((await anyServer<ConnectAddress>(t, 'connect')).url))
    t.teardown(async () => {
      await connect.remove(prefix)
      const drop = 'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = $1'
      await until(() => db.query(drop, [prefix]), 'Debezium to let go of its slot')
    })
    await connect.create(prefix, {
      'connector.class': 'io.debezium.connector.postgresql.PostgresConnector',
      'plugin.name': 'pgoutput',
      'slot.name': prefix,
      'database.hostname': db.host,
      'database.port': db.port,
      'database.user': db.user,
      'database.password': 'unused',
      'database.dbname': db.name,
      'topic.prefix': prefix,
      'provide.transaction.metadata': true,
      'skipped.operations': 'none',
      'key.converter': 'org.apache.kafka.connect.json.JsonConverter',
      'value.converter': 'org.apache.kafka.connect.json.JsonConverter',
      'value.converter.replace.null.with.default': false,
      'signal.data.collection': 'control.signals',
      'poll.interval.ms': 20,
      'topic.creation.default.replication.factor': 1,
      'topic.creation.default.partitions': 1,
      ...config,
    })
    const isStreaming = `SELECT count(*) > 0 FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid
      WHERE slot_name = $1 AND state IN ('catchup', 'streaming')`
    await this.until(() => db.value(isStreaming, [prefix]), 'Debezium to stream')
  }

  /** Like `until`, but gives up as soon as Debezium fails. */
  until<T>(condition: () => T | Promise<T>, what: string | (() => unknown)) {
    const check = async () => {
      const failure = await this.#connect?.failure(this.prefix)
      if (failure) throw new Hopeless(failure)
      return condition()
    }
    return until(check, { what, timeoutMs: PATIENCE_MS, intervalMs: 250 })
  }

  /** Asks for a snapshot of tables, each named as `schema.table`. */
  async signalSnapshot(type: 'blocking' | 'incremental', tables: string[], more: object = {}) {
    const data = JSON.stringify({ type, 'data-collections': tables, ...more })
    await this.db.query(`INSERT INTO control.signals VALUES ($1, 'execute-snapshot', $2)`, [uniqueName(), data])
  }
}

/** An empty source. Fill it, make any dumped copies, and then start it. */
export async function newSource(t: Test, server?: PostgresAddress) {
  const db = await freshDatabase(t, server)
  await db.query(CONTROL)
  return new Source(db)
}

/** Runs SQL with one schema on the search path. */
export async function inSchema(db: TestDatabase, schema: string, sql: string) {
  const client = new pg.Client({ connectionString: db.url, options: `-c search_path=${schema}` })
  await client.connect()
  try {
    return await client.query(sql)
  } finally {
    await client.end()
  }
}

export class Copy {
  readonly name = uniqueName('copy')
  readonly source: Source
  readonly db: TestDatabase
  readonly schemas: string[]
  #worker!: TestWorker
  #config: Config = {}

  constructor(source: Source, db: TestDatabase, schemas: string[]) {
    this.source = source
    this.db = db
    this.schemas = schemas
  }

  /** Gives the copy the source's tables, as `pg_dump --schema-only` has them. */
  async dump() {
    const folder = this.source.db.programs ?? (await postgresPrograms())
    const only = this.schemas.flatMap((schema) => ['-n', schema])
    const sql = await run(join(folder, 'pg_dump'), ['--schema-only', ...only, this.source.db.url])
    const statements = sql.replace(/^\\.*$/gm, '').replace('CREATE SCHEMA public;', '')
    await inSchema(this.db, 'public', statements)
  }

  async start(t: Test, worker: TestWorker, config: Config = {}) {
    const { prefix } = this.source
    this.#worker = worker
    this.#config = {
      'connector.class': 'PostgresSink',
      'connection.url': this.db.url,
      'topics.regex': `${prefix}\\.(control\\.marks|(${this.schemas.join('|')})\\..*)`,
      'transaction.topic': `${prefix}.transaction`,
      'consumer.override.metadata.max.age.ms': '1000',
      ...config,
    }
    await worker.create(this.name, this.#config)
    t.teardown(() => worker.remove(this.name).catch(() => undefined))
  }

  /** Waits until the copy has all that the source has committed, or its task has failed. Then it gives the trace. */
  async settle(): Promise<string | undefined> {
    const mark = await this.source.db.value('INSERT INTO control.marks DEFAULT VALUES RETURNING id')
    let failure: string | undefined
    await this.source.until(
      async () =>
        (failure = await this.#worker.failure(this.name)) ??
        this.db.value('SELECT count(*) > 0 FROM control.marks WHERE id = $1', [mark]),
      () => this.#worker.status(this.name),
    )
    return failure
  }

  /** Waits until the task has failed, and gives its trace. */
  failure() {
    return this.source.until(() => this.#worker.failure(this.name), 'the task to fail')
  }

  /** Starts the failed task again, with these settings changed. */
  async restart(changes?: Config) {
    const path = `/connectors/${this.name}`
    if (changes) await this.#worker.call('PUT', `${path}/config`, (this.#config = { ...this.#config, ...changes }))
    else await this.#worker.call('POST', `${path}/tasks/0/restart`)
    await this.source.until(async () => !(await this.#worker.failure(this.name)), 'the task to start again')
  }

  /** The tables whose rows are not the source's, in the source's columns. A table that is missing has no rows. */
  async differences() {
    const tables = await this.source.db.query<{ name: string; columns: string[] }>(
      `SELECT format('%I.%I', nspname, relname) AS name,
         array(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) AS columns
       FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE relkind = 'r' AND nspname = ANY ($1) ORDER BY 1`,
      [this.schemas],
    )
    const differences = []
    for (const { name, columns } of tables) {
      const values = columns.map((column) => `${quote(column)}::text`).join(', ')
      const rowsIn = async (db: TestDatabase) => {
        if (!(await db.value('SELECT to_regclass($1)', [name]))) return []
        if (!(await db.value(`SELECT EXISTS (SELECT FROM ONLY ${name})`))) return []
        const rows = await db.query(`SELECT ARRAY[${values}]::text AS row FROM ONLY ${name}`)
        return rows.map(({ row }) => row as string).sort()
      }
      const [source, copy] = [await rowsIn(this.source.db), await rowsIn(this.db).catch((error) => [String(error)])]
      if (!isDeepStrictEqual(source, copy)) differences.push({ table: name, source, copy })
    }
    return differences
  }
}

/** An empty database that is to hold these schemas of the source. */
export async function newCopy(t: Test, source: Source, schemas: string[], server?: PostgresAddress) {
  return new Copy(source, await freshDatabase(t, server), schemas)
}

/** The statements that a failure's hint offers, each on a line of its own. */
export function statementsIn(trace: string) {
  return [...trace.matchAll(/^\s*((?:ALTER|CREATE|GRANT|DELETE|UPDATE) .*;)$/gm)].map(([, sql]) => sql!)
}
