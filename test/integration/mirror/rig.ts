// A pipeline that `penstock setup` makes, on real Debezium. It is judged by queries of its own, not by `penstock verify`.
import { mkdtemp, readFile, rm } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import pg from 'pg'
import type { Test } from 'tap'
import { ConnectApi } from '../../../dev/services/connect-api.ts'
import type { ConnectAddress } from '../../../dev/services/servers/connect.ts'
import type { PostgresAddress } from '../../../dev/services/servers/postgres.ts'
import { uniqueName } from '../../support/kafka.ts'
import { freshDatabase, type TestDatabase } from '../../support/postgres.ts'
import { anyServer } from '../../support/services.ts'
import { Hopeless, until } from '../../support/wait.ts'
import { startWorker, type TestWorker } from '../../support/worker.ts'
import { penstock } from '../cluster/command.ts'

const SHAPES = `
  SELECT c.oid::regclass::text AS name, relkind = 'r' AS "hasRows",
    array(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY 1) AS columns,
    array(
      SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), attcollation::regcollation, attnotnull, attidentity,
        attgenerated, pg_get_expr(adbin, adrelid), (
          SELECT string_agg(enumlabel, '<' ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = atttypid))
      FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
      WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attname)
    || array(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')
    || array(SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = c.oid ORDER BY inhseqno)
    || concat(pg_get_partkeydef(c.oid), pg_get_expr(relpartbound, c.oid)) AS shape
  FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
  WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND nspname !~ '^(pg_|information_schema|penstock)' ORDER BY 1`

/** Every table's definition and rows, by its name. */
export async function contents(db: TestDatabase) {
  const tables: Record<string, { shape: string[]; rows: string[] }> = {}
  for (const { name, hasRows, columns, shape } of await db.query(SHAPES)) {
    const row = `ROW(${columns.map(pg.escapeIdentifier).join()})::text COLLATE "C"`
    const rows = hasRows ? await db.query(`SELECT ${row} AS row FROM ONLY ${name} ORDER BY 1`) : []
    tables[name] = { shape, rows: rows.map((found) => found.row) }
  }
  return tables
}

export async function differences(source: TestDatabase, copy: TestDatabase) {
  const [originals, copies] = [await contents(source), await contents(copy)]
  return Object.keys({ ...originals, ...copies })
    .filter((name) => !isDeepStrictEqual(originals[name], copies[name]))
    .map((name) => ({ name, source: originals[name], copy: copies[name] }))
}

export class Mirror {
  readonly prefix = uniqueName('m')
  readonly sink = `${this.prefix}-copy`
  t!: Test
  source!: TestDatabase
  copy!: TestDatabase
  /** What the commands are given. */
  urls!: { source: string; copy: string }
  worker!: TestWorker
  debezium!: ConnectApi
  folder!: string

  run(command: string, ...args: string[]) {
    const { source, copy } = this.urls
    const ofSetup = ['--topic-prefix', this.prefix, '--out', this.folder, '--debezium', this.debezium.url]
    const usual = [
      ...['--url', this.worker.url, '--source', source],
      ...(command === 'resync' ? [] : ['--copy', copy]),
      ...(command === 'setup' ? ofSetup : ['--connector', this.sink]),
    ]
    return penstock(this.t, [command, ...usual, ...args]).ended
  }

  file(name: string) {
    return readFile(join(this.folder, name), 'utf8')
  }

  /** Resolves once Debezium streams. */
  async start(...args: string[]) {
    const result = await this.run('setup', '--apply', ...args)
    if (result.code !== 0) throw new Error(`setup has failed: ${result.stdout}${result.stderr}`)
    await this.streaming()
    return result
  }

  /** Posts the configs that `setup` has written, and resolves once Debezium streams. */
  async post() {
    await this.debezium.call('POST', '/connectors', JSON.parse(await this.file('source.json')))
    await this.worker.call('POST', '/connectors', JSON.parse(await this.file('sink.json')))
    await this.streaming()
  }

  streaming() {
    const isStreaming = `SELECT count(*) > 0 FROM pg_stat_replication JOIN pg_replication_slots ON pid = active_pid
      WHERE database = current_database() AND state IN ('catchup', 'streaming')`
    return this.until(() => this.source.value(isStreaming), 'Debezium to stream')
  }

  /** Like `until`, but gives up as soon as either connector fails. */
  until<T>(condition: () => T | Promise<T>, what: string) {
    const check = async () => {
      const failure = (await this.debezium.failure(`${this.prefix}-source`)) ?? (await this.worker.failure(this.sink))
      if (failure) throw new Hopeless(failure)
      return condition()
    }
    return until(check, {
      what: async () => [what, await this.worker.status(this.sink)],
      timeoutMs: 300_000,
      intervalMs: 150,
    })
  }

  /** Waits until the copy has all that the source has committed. */
  async level() {
    const id = await this.source.value('INSERT INTO public.ticks DEFAULT VALUES RETURNING id')
    await this.until(
      () => this.copy.value('SELECT count(*) > 0 FROM public.ticks WHERE id = $1', [id]),
      'the last tick',
    )
  }

  async differences() {
    await this.level()
    return differences(this.source, this.copy)
  }

  async reconfigure(changes: Record<string, string>) {
    const path = `/connectors/${this.sink}/config`
    await this.worker.call('PUT', path, { ...(await this.worker.call<object>('GET', path)), ...changes })
  }

  /** Debezium reads what the work has written only once all of it is over, when the catalog has moved on. */
  async withDebeziumStopped<T>(work: () => Promise<T>) {
    await this.debezium.call('PUT', `/connectors/${this.prefix}-source/stop`)
    await this.#untilSlotIsIdle()
    const result = await work()
    await this.debezium.call('PUT', `/connectors/${this.prefix}-source/resume`)
    return result
  }

  async removeDebezium() {
    await this.debezium.request('DELETE', `/connectors/${this.prefix}-source`)
    await this.#untilSlotIsIdle()
  }

  async #untilSlotIsIdle() {
    const isIdle = 'SELECT NOT EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database() AND active)'
    await until(() => this.source.value(isIdle), 'Debezium to let go of its slot')
  }
}

/** Two empty databases. Fill the source, and then start it. */
export async function newMirror(t: Test, { worker, server }: { worker?: TestWorker; server?: PostgresAddress } = {}) {
  const mirror = new Mirror()
  mirror.t = t
  mirror.source = await freshDatabase(t, server)
  mirror.copy = await freshDatabase(t, server)
  mirror.urls = { source: mirror.source.url, copy: mirror.copy.url }
  mirror.worker = worker ?? (await startWorker(t))
  mirror.debezium = new ConnectApi((await anyServer<ConnectAddress>(t, 'connect')).url)
  mirror.folder = await mkdtemp(join(tmpdir(), 'penstock-setup-'))
  t.teardown(async () => {
    await mirror.worker.request('DELETE', `/connectors/${mirror.sink}`).catch(() => undefined)
    await mirror.removeDebezium()
    await mirror.source.query(
      'SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE database = current_database()',
    )
    await rm(mirror.folder, { recursive: true })
  })
  await mirror.source.query('CREATE TABLE ticks (id serial PRIMARY KEY)')
  return mirror
}

/** Does the work while two sessions keep updating the first five `accounts`, and adding to and taking from `log`. */
export async function underLoad<T>(source: TestDatabase, work: () => Promise<T>) {
  let isOver = false
  const write = async (offset: number) => {
    for (let n = offset; !isOver; n++) {
      await source.query(`UPDATE accounts SET balance = balance + 1 WHERE id = ${1 + (n % 5)}; INSERT INTO log VALUES (${n % 3});
        DELETE FROM log WHERE ctid = (SELECT ctid FROM log WHERE n = ${(n + 1) % 3} LIMIT 1 FOR UPDATE SKIP LOCKED); SELECT pg_sleep(0.005)`)
    }
  }
  const writers = Promise.all([write(0), write(2)])
  try {
    return await work()
  } finally {
    isOver = true
    await writers
  }
}
